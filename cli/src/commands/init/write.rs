//! Writes the project's first files. It replaces none that is there.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use setpiece_checks::files::write_whole;
use setpiece_client::{AppDatabase, PROJECT_FILES, Project};
use setpiece_core::sdk::Schema;
use setpiece_core::settings::variable;
use setpiece_queue::Role;

use super::from_database::{self, Start};
use super::from_endpoint;
use super::layout::as_yaml;
use crate::args::{InitArgs, TargetArgs};
use crate::context::Context;
use crate::exit::{self, Code, usage};
use crate::globals::Globals;
use crate::{input, output};

const RECIPES: &str = "scenarios/standard.yaml";
const LOGIN: &str = "login.yaml";
const DATABASE_VARIABLE: &str = "TEST_DATABASE_URL";

pub async fn init(args: InitArgs, globals: &Globals) -> Result<Code> {
    for name in PROJECT_FILES.into_iter().chain([RECIPES, LOGIN]) {
        if Path::new(name).exists() {
            return Err(usage(format!(
                "{name} is there already, and `init` replaces nothing"
            )));
        }
    }
    let database = args
        .database
        .clone()
        .or_else(|| variable(DATABASE_VARIABLE));
    let start = match (&args.url, &database) {
        (Some(_), _) => start_from_endpoint(&args, globals).await?,
        (None, Some(url)) => start_from_database(url).await?,
        (None, None) => {
            return Err(usage(
                "give the app's test database with `--database`, or its SDK endpoint with `--url`",
            ));
        }
    };

    let project = project_file(&args, database.as_deref(), &start);
    let mut files = vec![
        (PROJECT_FILES[0], as_yaml(&project, 2)),
        (RECIPES, as_yaml(&start.recipes, 4)),
    ];
    files.extend(start.login.map(|text| (LOGIN, text.to_owned())));
    for (name, text) in files {
        write_whole(Path::new(name), text)?;
        output::print(format_args!("Wrote {name}"));
    }
    if start.login.is_some() && args.base_url.is_none() {
        output::print(
            "To log in, add `baseUrl` to setpiece.yaml: the address at which tests reach the app.",
        );
    }
    output::print("Now try it: setpiece dry-run");
    Ok(exit::DONE)
}

async fn start_from_database(url: &str) -> Result<Start> {
    let named = AppDatabase::named(Some(url), &Project::default())?.expect("a URL was given");
    let database = named.connect().await?;
    let summary = database.summary().await?;
    let tables = output::count(summary.tables.len(), "table");
    output::print(format_args!("{} has {tables}.", database.place()));
    if let Err(refusal) = database.check_allowed().await {
        output::warn(refusal);
    }
    database.close().await;
    from_database::start(&summary)
        .ok_or_else(|| usage("no table can be filled; run the app's migrations first"))
}

async fn start_from_endpoint(args: &InitArgs, globals: &Globals) -> Result<Start> {
    let target = TargetArgs {
        url: args.url.clone(),
        headers: args.headers.clone(),
        ..TargetArgs::default()
    };
    let discover = async |context: &Context| Ok(input::discover(context, &target).await?.value);
    let schema: Schema = globals.connect(Role::Command, discover).await?;
    Ok(Start {
        recipes: from_endpoint::recipes(&schema)
            .ok_or_else(|| usage("the endpoint lists no models"))?,
        login: None,
        ignored: Vec::new(),
    })
}

fn project_file(args: &InitArgs, database: Option<&str>, start: &Start) -> Value {
    let mut file = json!({});
    if let Some(url) = &args.url {
        file["url"] = json!(without_secret(url, url.contains('?'), "SDK_ENDPOINT_URL"));
    }
    for (name, value) in args
        .headers
        .header
        .iter()
        .filter_map(|it| it.split_once(':'))
    {
        file["headers"][name.trim()] = json!(value.trim());
    }
    for (name, source) in args
        .headers
        .header_env
        .iter()
        .filter_map(|it| it.split_once('='))
    {
        file["headers"][name.trim()] = json!(format!("${{{}}}", source.trim()));
    }
    if let Some(url) = database {
        let may_be_secret = url.contains(['@', '?']) || args.database.is_none();
        file["database"] = json!(without_secret(url, may_be_secret, DATABASE_VARIABLE));
    }
    if let Some(url) = &args.base_url {
        file["baseUrl"] = json!(url.as_str().trim_end_matches('/'));
    }
    file["recipes"] = json!("scenarios/");
    if start.login.is_some() {
        file["login"] = json!(LOGIN);
    }
    if !start.ignored.is_empty() {
        file["teardown"] = json!({ "ignore": start.ignored });
    }
    file
}

/// The project file gets committed, so a URL that may hold a secret stays in the environment.
fn without_secret(url: &str, may_be_secret: bool, name: &str) -> String {
    if !may_be_secret {
        return url.to_owned();
    }
    if variable(name).as_deref() != Some(url) {
        output::print(format_args!(
            "A URL that may hold a secret is not written down. Set {name} to it."
        ));
    }
    format!("${{{name}}}")
}
