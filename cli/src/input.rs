//! Secrets, headers and variables as people give them, and the client's options that flags stand for.

use std::io::IsTerminal;

use anyhow::Result;
use setpiece_client::{Answer, Source, SourceOptions, Target, UpRequest, whole_seconds};
use setpiece_common::json;
use setpiece_core::recipe::Overrides;
use setpiece_core::sdk::Schema;
use setpiece_core::settings::variable;
use setpiece_core::vault::Secret;
use setpiece_queue::use_cases::deployments::{HeaderFields, parse_headers};

use crate::args::{DeploymentFilter, HeaderArgs, SourceArgs, TargetArgs, UpArgs, VariableArgs};
use crate::context::{Context, PATIENCE};
use crate::exit::usage;
use crate::output;

fn secret_from_env() -> Option<Secret> {
    variable("SETPIECE_SDK_SECRET")
        .or_else(|| variable("AUTONOMA_SHARED_SECRET"))
        .map(Secret::from)
}

/// The endpoint's shared secret. No flag gives it, since other users of the machine can read flags.
pub fn secret() -> setpiece_client::Result<Secret> {
    if let Some(secret) = secret_from_env() {
        return Ok(secret);
    }
    if !std::io::stdin().is_terminal() {
        return Err(setpiece_client::Error::NoSecret);
    }
    let typed = rpassword::prompt_password("Shared secret (not shown): ")?;
    Ok(typed.trim().into())
}

/// The headers of `--header` and `--header-env` together.
pub fn headers(args: &HeaderArgs) -> Result<HeaderFields> {
    let mut lines = args.header.clone();
    for header in &args.header_env {
        let (name, value) = from_environment("--header-env", header)?;
        lines.push(format!("{name}: {value}"));
    }
    let headers = parse_headers(lines.iter().map(String::as_str));
    Ok(headers.map_err(setpiece_client::Error::from)?)
}

/// The values of `--set` and `--set-env` together.
pub fn variables(args: &VariableArgs) -> Result<Overrides> {
    let mut pairs = Vec::new();
    for pair in &args.set {
        let (name, value) = pair
            .split_once('=')
            .ok_or_else(|| usage("`--set` takes NAME=VALUE"))?;
        pairs.push((name, value.to_owned()));
    }
    for pair in &args.set_env {
        pairs.push(from_environment("--set-env", pair)?);
    }
    let mut variables = Overrides::new();
    for (name, value) in pairs {
        if variables
            .insert(name.trim().into(), json::raw(&value))
            .is_some()
        {
            return Err(usage(format!("the variable `{name}` is set twice")));
        }
    }
    Ok(variables)
}

/// Reads `NAME=VARIABLE`. An error does not repeat the second part, which may be the secret itself.
fn from_environment<'a>(flag: &str, pair: &'a str) -> Result<(&'a str, String)> {
    let Some((name, source)) = pair.split_once('=') else {
        return Err(usage(format!("`{flag}` takes Name=VARIABLE")));
    };
    match variable(source.trim()) {
        Some(value) => Ok((name, value)),
        None => Err(usage(format!(
            "the variable named for `{name}` is not set; `{flag}` takes its name, without `$`"
        ))),
    }
}

fn target(context: &Context, args: &TargetArgs) -> Result<Target> {
    Ok(Target {
        app: context.app.clone(),
        deployment: args.deployment.clone(),
        url: args.url.clone(),
        secret: secret_from_env(),
        headers: headers(&args.headers)?,
        database: args.database.database.clone(),
    })
}

/// Asks the endpoint that these flags or the project file name for its models.
pub async fn discover(context: &Context, args: &TargetArgs) -> Result<Answer<Schema>> {
    let client = &context.client;
    let mut target = target(context, args)?.or_project(context.project()?)?;
    target.use_built_in(client, context.project()?).await?;
    let app = target.app(client, secret, PATIENCE).await?;
    let deployment = target.deployment(client, &app).await?;
    let call = client.post(&[&"apps", &app, &"deployments", &deployment, &"discover"]);
    Ok(output::while_waiting("Asking the endpoint", call.send()).await?)
}

/// The stored deployment that these flags or the project file name.
pub async fn stored_deployment(context: &Context, args: &DeploymentFilter) -> Result<String> {
    let target = Target {
        app: context.app.clone(),
        deployment: args.deployment.clone(),
        url: args.url.clone(),
        ..Target::default()
    };
    let mut target = target.or_project(context.project()?)?;
    target
        .use_built_in(&context.client, context.project()?)
        .await?;
    let app = context.app().await?;
    Ok(target.stored_deployment(&context.client, &app).await?)
}

/// The deployment that a command is narrowed to, if it is.
pub async fn deployment_filter(
    context: &Context,
    args: &DeploymentFilter,
) -> Result<Option<String>> {
    if args.url.is_none() {
        return Ok(args.deployment.clone());
    }
    stored_deployment(context, args).await.map(Some)
}

/// Where instances come from, by these flags and the project file.
pub async fn source(context: &Context, args: &SourceArgs) -> Result<Source> {
    let options = SourceOptions {
        target: target(context, &args.target)?,
        snapshot: args.snapshot.clone(),
        recipes: args.recipes.clone(),
    };
    Ok(Source::open(&context.client, context.project()?, options, secret).await?)
}

/// The request for an instance that these flags describe.
pub async fn up_request(context: &Context, scenario: &str, args: &UpArgs) -> Result<UpRequest> {
    request_from(&source(context, &args.source).await?, scenario, args)
}

/// The same, from a source that is open already.
pub fn request_from(source: &Source, scenario: &str, args: &UpArgs) -> Result<UpRequest> {
    let mut request = source.request(scenario, variables(&args.source.variables)?)?;
    request.body.ttl_seconds = args.ttl.map(whole_seconds);
    request.body.subject = args.subject.clone();
    Ok(request)
}
