//! `drill`.

mod attempts;
mod child;
mod new;
mod packs;
mod verify;

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use setpiece_checks::playbook;
use setpiece_core::json;
use setpiece_drills::results::{Results, sum_up};

use crate::exit::{self, Code};
use crate::globals::Globals;
use crate::output::{self, count};
use packs::PackArgs;

#[derive(clap::Subcommand)]
pub enum DrillCommand {
    /// List drills
    Ls(PackArgs),
    /// Get paged, repair the system in a shell, and have the repair verified
    Play(attempts::PlayArgs),
    /// Have scripts or agents repair drills, and store the results
    Run(attempts::RunArgs),
    /// Sum up stored results. Those of different revisions stay apart
    Report {
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
    },
    /// Keep a copy of a pack, so that --pack can name it by its id
    Add {
        /// A folder or a git URL
        source: String,
    },
    /// Write a working drill to start from
    New {
        name: String,
        /// The pack's folder. It is made if need be
        #[arg(long, value_name = "DIR")]
        pack: PathBuf,
    },
    /// Report every problem in drills, without running them
    Validate {
        /// Drills' ids, or folders of drills or packs. By default, all drills of the packs
        #[arg(value_name = "PATH")]
        drills: Vec<String>,
        #[command(flatten)]
        packs: PackArgs,
    },
    /// Prove that each fault bites, and that its reference repair lasts
    Test(attempts::TestArgs),
    /// Run one phase of a scenario.toml against any running system
    Verify(verify::VerifyArgs),
    /// Print the guide to writing a drill
    Playbook,
    /// The process that one attempt runs in
    #[command(hide = true)]
    Attempt { job: PathBuf },
    /// What `service`, `hint` and `page` run
    #[command(hide = true)]
    Control { words: Vec<String> },
}

pub async fn drill(command: DrillCommand, globals: &Globals) -> Result<Code> {
    dispatch(command, globals)
        .await
        .map_err(crate::checks::errors::classify)
}

async fn dispatch(command: DrillCommand, globals: &Globals) -> Result<Code> {
    let as_json = globals.json;
    match command {
        DrillCommand::Play(args) => return attempts::play(args, globals).await,
        DrillCommand::Run(args) => return attempts::run(args, globals).await,
        DrillCommand::Test(args) => return attempts::test(args, globals).await,
        DrillCommand::Verify(args) => return verify::verify(args, globals).await,
        DrillCommand::Attempt { job } => child::work(&job).await?,
        DrillCommand::Add { source } => packs::add(&source, as_json)?,
        DrillCommand::New { name, pack } => new::new(&name, &pack)?,
        DrillCommand::Report { files } => report(&files, as_json)?,
        DrillCommand::Playbook => crate::checks::playbook::print(
            &playbook::get("DRILL_AUTHORING").and_then(|guide| guide.instantiate([]))?,
        ),
        DrillCommand::Control { words } => {
            match setpiece_drills::ask(&words)
                .await?
                .map_err(anyhow::Error::msg)?
            {
                nothing if nothing.is_empty() => {}
                answer => output::print(answer),
            }
        }
        DrillCommand::Ls(packs) => list(&packs.select(&[])?, as_json),
        DrillCommand::Validate { drills, packs } if as_json => list(&packs.select(&drills)?, true),
        DrillCommand::Validate { drills, packs } => output::print(format_args!(
            "No problem in {}.",
            count(packs.select(&drills)?.len(), "drill")
        )),
    }
    Ok(exit::DONE)
}

fn list(drills: &[setpiece_drills::Drill], as_json: bool) {
    let describe = |it: &setpiece_drills::Drill| {
        let (difficulty, tags) = it
            .meta
            .as_ref()
            .map(|meta| (&meta.difficulty, &meta.tags))
            .unzip();
        json!({ "id": it.copy.id, "title": it.title(), "difficulty": difficulty, "tags": tags, "runsOn": it.kind(), "faults": it.faults().len(), "pack": it.copy.pack })
    };
    let listed: Vec<_> = drills.iter().map(describe).collect();
    if as_json {
        return output::print_exactly(json::text(&listed));
    }
    let row = |it: &serde_json::Value| {
        ["/id", "/difficulty", "/runsOn", "/pack/id", "/title"].map(|key| {
            it.pointer(key)
                .filter(|value| !value.is_null())
                .map(json::plain)
                .unwrap_or_default()
        })
    };
    output::table(
        ["ID", "DIFFICULTY", "RUNS ON", "PACK", "TITLE"],
        listed.iter().map(row),
        "",
    );
}

fn report(files: &[PathBuf], as_json: bool) -> Result<()> {
    let results = files
        .iter()
        .map(|file| Ok(setpiece_checks::input::read_source(file)?.json()?))
        .collect::<Result<Vec<Results>>>()?;
    let summaries = sum_up(results.iter().flat_map(|results| &results.attempts));
    if as_json {
        output::print_exactly(json::text(&summaries));
        return Ok(());
    }
    for revision in
        summaries.chunk_by(|a, b| (&a.pack, &a.setpiece_version) == (&b.pack, &b.setpiece_version))
    {
        let (pack, version) = (&revision[0].pack, &revision[0].setpiece_version);
        output::print(format_args!(
            "Pack {} {} with the hash {:.12}, on Setpiece {version}",
            pack.id, pack.version, pack.hash
        ));
        let rows = revision.iter().map(|it| {
            let median = it
                .median_repair_seconds
                .map(|seconds| format!("{seconds:.1} s"))
                .unwrap_or_default();
            let categories: Vec<_> = it
                .categories
                .iter()
                .map(|(category, times)| format!("{category} ({times})"))
                .collect();
            [
                it.drill.clone(),
                it.repairer.clone(),
                format!("{} of {}", it.passed, it.passed + it.failed),
                it.not_carried_out.to_string(),
                median,
                categories.join(", "),
            ]
        });
        output::table(
            [
                "DRILL",
                "REPAIRER",
                "PASSED",
                "NOT CARRIED OUT",
                "MEDIAN REPAIR",
                "FAILURES",
            ],
            rows,
            "",
        );
        output::print("");
    }
    Ok(())
}
