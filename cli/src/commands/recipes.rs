//! `recipes`, `scenarios`, `snapshot` and `dry-run`.

use std::path::Path;

use anyhow::{Context as _, Result};
use serde_json::json;
use setpiece_api::routes::apps::App;
use setpiece_api::routes::dry_runs::{DryRun, DryRunRequest};
use setpiece_api::routes::recipes::{Scenario, Upload};
use setpiece_api::routes::snapshots::{Diff, Snapshot};
use setpiece_core::recipe::{Changes, RecipeFile};
use uuid::Uuid;

use crate::args::SnapshotCommand;
use crate::context::Context;
use crate::exit::{self, Code, usage};
use crate::output::count;
use crate::signals::Signals;
use crate::{input, output};

pub fn check(path: &Path, as_json: bool) -> Result<Code> {
    let file = input::recipe_file(path).inspect_err(|error| {
        if let (Some(setpiece_core::Error::Recipes(problems)), true) =
            (error.downcast_ref(), as_json)
        {
            output::print_exactly(json!({ "ok": false, "problems": problems }));
        }
    })?;
    let structure = file.structure();
    if as_json {
        let scenarios: Vec<_> = file
            .recipes
            .iter()
            .map(|recipe| json!({ "name": recipe.name, "records": recipe.records }))
            .collect();
        output::print_exactly(
            json!({ "ok": true, "scenarios": scenarios, "structure": structure, "fingerprint": structure.fingerprint(), "warnings": file.warnings }),
        );
    } else {
        file.warnings.iter().for_each(output::warn);
        let rows = file.recipes.iter().map(|recipe| {
            [
                recipe.name.clone(),
                recipe.records.to_string(),
                recipe
                    .structure
                    .models
                    .keys()
                    .cloned()
                    .collect::<Vec<_>>()
                    .join(", "),
            ]
        });
        output::table(["SCENARIO", "RECORDS", "MODELS"], rows, "");
        output::print(format_args!(
            "The file is valid. Its structure's fingerprint is {}.",
            structure.fingerprint()
        ));
    }
    Ok(exit::DONE)
}

pub fn resolve(path: &Path, scenario: &str, id: Option<Uuid>) -> Result<Code> {
    let file = input::recipe_file(path)?;
    let recipe = file.recipe(scenario)?;
    output::print_exactly(recipe.payload(&recipe.values(id.unwrap_or_else(Uuid::new_v4))));
    Ok(exit::DONE)
}

pub async fn push(context: &Context, path: &Path, snapshot: Option<String>) -> Result<Code> {
    let bytes = input::read_file(path, setpiece_core::limits::FILE_BYTES)?;
    // A server checks it again, but should not be sent what is sure to be refused.
    if !context.client.is_embedded() {
        RecipeFile::parse(&bytes).with_context(|| path.display().to_string())?;
    }
    let upload = context
        .client
        .post(&[&"apps", &context.app().await?, &"recipes"])
        .query("snapshot", snapshot)
        .bytes(bytes)
        .send::<Upload>();
    let upload = upload.await.with_context(|| path.display().to_string())?;
    context.show(&upload, |upload| {
        upload.warnings.iter().for_each(output::warn);
        let names: Vec<_> = upload
            .scenarios
            .iter()
            .map(|scenario| scenario.name.as_str())
            .collect();
        output::print(format_args!(
            "The snapshot `{}` has {}: {}.",
            upload.snapshot,
            count(upload.scenario_count, "scenario"),
            names.join(", ")
        ));
        print_each("Disabled", &upload.disabled);
        print_each("Breaking", &upload.changes.breaking_changes);
    });
    Ok(exit::DONE)
}

fn print_each(label: &str, lines: &[String]) {
    output::fields(lines.iter().map(|line| (label, Some(line.clone()))));
}

pub async fn scenarios(context: &Context, snapshot: Option<String>) -> Result<Code> {
    let scenarios = context
        .client
        .get(&[&"apps", &context.app().await?, &"scenarios"])
        .query("snapshot", snapshot)
        .send::<Vec<Scenario>>()
        .await?;
    let row = |it: &Scenario| {
        [
            format!(
                "{}{}",
                it.name,
                if it.disabled { " (disabled)" } else { "" }
            ),
            it.records.to_string(),
            it.uploaded_at.to_string(),
            it.description.clone(),
        ]
    };
    context.show(&scenarios, |all| {
        output::table(
            ["NAME", "RECORDS", "UPLOADED", "DESCRIPTION"],
            all.iter().map(row),
            "No scenarios. Upload some with `setpiece recipes push FILE`.",
        )
    });
    Ok(exit::DONE)
}

pub async fn snapshot(context: &Context, command: SnapshotCommand) -> Result<Code> {
    let (client, app) = (&context.client, context.app().await?);
    let or_pending = async |id: Option<String>| match id {
        Some(id) => Ok(id),
        None => client
            .get(&[&"apps", &app])
            .value::<App>()
            .await?
            .pending_snapshot
            .ok_or_else(|| usage("no snapshot is pending, so name one")),
    };
    let (id, action, state) = match command {
        SnapshotCommand::Begin { id } => (id, "begin", "pending"),
        SnapshotCommand::Activate { id } => (or_pending(id).await?, "activate", "active"),
        SnapshotCommand::Ls => {
            let state = |it: &Snapshot| {
                if it.active {
                    "active"
                } else if it.pending {
                    "pending"
                } else {
                    ""
                }
            };
            let row = |it: &Snapshot| {
                [
                    it.id.clone(),
                    state(it).into(),
                    it.fingerprint.chars().take(12).collect(),
                    it.updated_at.to_string(),
                ]
            };
            let snapshots = client
                .get(&[&"apps", &app, &"snapshots"])
                .send::<Vec<Snapshot>>()
                .await?;
            context.show(&snapshots, |all| {
                output::table(
                    ["ID", "STATE", "FINGERPRINT", "UPDATED"],
                    all.iter().map(row),
                    "No snapshots.",
                )
            });
            return Ok(exit::DONE);
        }
        SnapshotCommand::Diff { mut ids } => {
            let to = or_pending(ids.pop()).await?;
            context.show(
                &client
                    .get(&[&"apps", &app, &"snapshots", &to, &"diff"])
                    .query("from", ids.pop())
                    .send()
                    .await?,
                print_diff,
            );
            return Ok(exit::DONE);
        }
    };
    context.show(
        &client
            .post(&[&"apps", &app, &"snapshots", &id, &action])
            .send::<App>()
            .await?,
        |_| output::print(format_args!("The snapshot `{id}` is {state}.")),
    );
    Ok(exit::DONE)
}

fn print_diff(diff: &Diff) {
    let Changes {
        breaking_changes,
        additions,
    } = &diff.changes;
    let sections = [
        ("Added", &diff.added_scenarios),
        ("Changed", &diff.changed_scenarios),
        ("Removed", &diff.removed_scenarios),
        ("Breaking", breaking_changes),
        ("New", additions),
    ];
    sections
        .iter()
        .for_each(|(label, lines)| print_each(label, lines));
    if sections.iter().all(|(_, lines)| lines.is_empty()) {
        output::print(format_args!(
            "`{}` and `{}` are the same.",
            diff.from, diff.to
        ));
    }
}

pub async fn dry_run(
    context: &Context,
    scenario: Option<String>,
    deployment: Option<String>,
    snapshot: Option<String>,
    signals: &mut Signals,
) -> Result<Code> {
    let (client, app) = (&context.client, context.app().await?);
    let scenarios = match scenario {
        Some(name) => vec![name],
        None => {
            let all: Vec<Scenario> = client
                .get(&[&"apps", &app, &"scenarios"])
                .query("snapshot", snapshot.as_ref())
                .value()
                .await?;
            all.into_iter()
                .filter(|scenario| !scenario.disabled)
                .map(|scenario| scenario.name)
                .collect()
        }
    };
    if scenarios.is_empty() {
        return Err(usage(format!(
            "the app `{app}` has no scenarios; upload some with `setpiece recipes push FILE`"
        )));
    }
    let mut results = Vec::new();
    for scenario in scenarios {
        let message = format!("Trying {scenario}");
        let request = DryRunRequest {
            scenario,
            deployment: deployment.clone(),
            snapshot: snapshot.clone(),
        };
        let mut trying = std::pin::pin!(output::while_waiting(
            message,
            client
                .post(&[&"apps", &app, &"dry-runs"])
                .json(&request)
                .send::<DryRun>()
        ));
        match signals.unless_interrupted(&mut trying).await {
            Some(result) => results.push(result?),
            // A server finishes the dry run by itself.
            None if client.is_embedded() => return trying.await.map(|_| signals.exit_code()),
            None => return Ok(signals.exit_code()),
        }
    }
    context.show_all(&results, |results| {
        results.into_iter().for_each(print_dry_run)
    });
    Ok(exit::unless(results.iter().all(|result| result.value.ok)))
}

fn print_dry_run(result: &DryRun) {
    result
        .warnings
        .iter()
        .for_each(|warning| output::warn(format_args!("{}: {warning}", result.scenario)));
    if result.ok {
        return output::print(format_args!(
            "ok      {}: up in {} ms, down in {} ms",
            result.scenario, result.up_ms, result.down_ms
        ));
    }
    let cause = result
        .error
        .as_ref()
        .map_or("it has not ended yet", |error| &error.message);
    let leak = if result.possible_leak {
        ". It may have left rows: see `setpiece leaks`"
    } else {
        ""
    };
    output::print(format_args!(
        "FAILED  {} (instance {}): {cause}{leak}",
        result.scenario, result.instance_id
    ));
}
