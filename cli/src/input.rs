//! Secrets and headers, as people give them, and the client's options that flags stand for.

use std::io::IsTerminal;

use anyhow::Result;
use setpiece_client::{Lifetime, UpOptions, UpRequest};
use setpiece_core::settings::variable;
use setpiece_core::vault::Secret;
use setpiece_queue::use_cases::deployments::{HeaderFields, parse_headers};

use crate::args::{HeaderArgs, UpArgs};
use crate::context::Context;
use crate::exit::usage;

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
        let Some((name, source)) = header.split_once('=') else {
            return Err(usage("`--header-env` takes Name=VARIABLE"));
        };
        let Some(value) = variable(source.trim()) else {
            return Err(usage(format!(
                "the variable named for the header `{name}` is not set; `--header-env` takes its name, without `$`"
            )));
        };
        lines.push(format!("{name}: {value}"));
    }
    let headers = parse_headers(lines.iter().map(String::as_str));
    Ok(headers.map_err(setpiece_client::Error::from)?)
}

/// The request for an instance that these flags describe.
pub async fn up_request(context: &Context, args: UpArgs, lifetime: Lifetime) -> Result<UpRequest> {
    let options = UpOptions {
        app: context.app.clone(),
        scenario: args.scenario,
        deployment: args.deployment,
        snapshot: args.snapshot,
        ttl: args.ttl,
        lifetime,
        subject: args.subject,
        url: args.url,
        secret: secret_from_env(),
        headers: headers(&args.headers)?,
        recipes: args.recipes,
    };
    Ok(UpRequest::prepare(&context.client, options, secret).await?)
}
