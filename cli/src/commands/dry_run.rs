//! `dry-run`.

use std::pin::pin;

use anyhow::Result;
use serde::Serialize;
use setpiece_client::ResidueCheck;
use setpiece_common::json;
use setpiece_database::Residue;
use setpiece_queue::use_cases::dry_runs::DryRun;
use setpiece_queue::use_cases::recipes::Scenario;

use crate::args::SourceArgs;
use crate::context::Context;
use crate::exit::{self, Code, usage};
use crate::signals::Signals;
use crate::{input, output};

/// A dry run, with what it has left in the app's database if that is named.
#[derive(Serialize)]
struct Tried {
    #[serde(flatten)]
    run: DryRun,
    #[serde(skip_serializing_if = "Option::is_none")]
    residue: Option<Residue>,
}

pub async fn dry_run(
    context: &Context,
    scenario: Option<String>,
    args: &SourceArgs,
) -> Result<Code> {
    let mut signals = Signals::catch()?;
    let client = &context.client;
    let variables = input::variables(&args.variables)?;
    let Some(source) = signals
        .unless_interrupted(input::source(context, args))
        .await
    else {
        return Ok(signals.exit_code());
    };
    let source = source?;
    let app = &source.app;
    let scenarios = match (scenario, &source.recipes) {
        (Some(name), _) => vec![name],
        (None, Some(file)) => file.recipes.iter().map(|it| it.name.clone()).collect(),
        (None, None) => enabled_scenarios(context, app, args.snapshot.as_deref()).await?,
    };

    let mut results = Vec::new();
    for scenario in scenarios {
        let message = format!("Trying {scenario}");
        let request = source.request(&scenario, variables.clone())?.body;
        let check = ResidueCheck::start(&source).await?;
        let call = client.post(&[&"apps", &app, &"dry-runs"]).json(&request);
        let mut running = pin!(output::while_waiting(message, call.send::<DryRun>()));
        let Some(result) = signals.unless_interrupted(&mut running).await else {
            // A server finishes the dry run by itself. With none, this process has to.
            if client.is_embedded() {
                running.await?;
            }
            return Ok(signals.exit_code());
        };
        let mut tried = Tried {
            run: result?.value,
            residue: None,
        };
        if let Some(check) = check.filter(|_| tried.run.ok) {
            let residue = check.finish(client, &[tried.run.instance_id]).await?;
            tried.run.ok = residue.is_empty();
            tried.residue = Some(residue);
        }
        if !context.json {
            print_result(&tried);
        }
        results.push(tried);
    }
    if context.json {
        output::print_exactly(json::text(&results));
    }
    Ok(exit::unless(results.iter().all(|tried| tried.run.ok)))
}

async fn enabled_scenarios(
    context: &Context,
    app: &str,
    snapshot: Option<&str>,
) -> Result<Vec<String>> {
    let call = context.client.get(&[&"apps", &app, &"scenarios"]);
    let scenarios: Vec<Scenario> = call.query("snapshot", snapshot).value().await?;
    let mut names = Vec::new();
    for scenario in scenarios {
        if !scenario.disabled {
            names.push(scenario.name);
        }
    }
    if names.is_empty() {
        return Err(usage(format!(
            "the app `{app}` has no scenarios; upload some with `setpiece recipes push FILE`"
        )));
    }
    Ok(names)
}

fn print_result(tried: &Tried) {
    let result = &tried.run;
    let scenario = &result.scenario;
    for warning in &result.warnings {
        // The error of an `up` that was refused for this says the same.
        if !result
            .error
            .iter()
            .any(|error| error.message.contains(warning))
        {
            output::warn(format_args!("{scenario}: {warning}"));
        }
    }
    match &tried.residue {
        Some(residue) if !residue.is_empty() => {
            return output::print(format_args!(
                "FAILED  {scenario}: its teardown left rows. {residue}"
            ));
        }
        Some(residue) if !residue.is_sure() => output::warn(residue),
        _ => {}
    }
    if result.ok {
        output::print(format_args!(
            "ok      {scenario}: up in {} ms, down in {} ms",
            result.up_ms, result.down_ms
        ));
        return;
    }
    let cause = match &result.error {
        Some(error) => error.message.as_str(),
        None => "it has not ended yet",
    };
    let leak_hint = if result.possible_leak {
        ". It may have left rows: see `setpiece leaks`"
    } else {
        ""
    };
    output::print(format_args!(
        "FAILED  {scenario} (instance {}): {cause}{leak_hint}",
        result.instance_id
    ));
}
