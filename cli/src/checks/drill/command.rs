//! The subcommands of `drill`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use setpiece_drills::{become_shell, control};

use super::args::{PlayArgs, RunArgs, TestArgs};
use super::packs::{self, PackArgs};
use super::{attempts, new, results, runner, verify};
use crate::checks::{errors, playbook};
use crate::exit::{self, Code};
use crate::globals::Globals;
use crate::output::{self, count};

#[derive(clap::Subcommand)]
pub enum DrillCommand {
    /// List drills
    Ls(PackArgs),
    /// Get paged, repair the system in a shell, and have the repair verified
    Play(PlayArgs),
    /// Have scripts or agents repair drills, and store the results
    Run(RunArgs),
    /// Sum up stored results. Those of different revisions stay apart
    Report {
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// Also write a page, with each attempt's transcript and diff
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
    },
    /// Keep a copy of a pack, so that --pack can name it by its id
    Add {
        /// A folder, a git URL, or OWNER/REPO on GitHub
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
    /// Prove that each fault bites, that its reference repair lasts, and that its known shortcuts fail
    Test(TestArgs),
    /// Run one phase of a scenario.toml or a scenario.conf against any running system
    Verify(verify::VerifyArgs),
    /// Print the guide to writing a drill
    Playbook,
    /// The process that one attempt runs in
    #[command(hide = true)]
    Attempt { job: PathBuf },
    /// What `service`, `hint`, `page` and `check` run
    #[command(hide = true)]
    Control { words: Vec<String> },
    /// What starts a player's shell on its terminal
    #[command(hide = true)]
    Shell { shell: PathBuf },
}

pub async fn drill(command: DrillCommand, globals: &Globals) -> Result<Code> {
    dispatch(command, globals).await.map_err(errors::classify)
}

async fn dispatch(command: DrillCommand, globals: &Globals) -> Result<Code> {
    let as_json = globals.json;
    match command {
        DrillCommand::Play(args) => return attempts::play(args, globals).await,
        DrillCommand::Run(args) => return attempts::run(args, globals).await,
        DrillCommand::Test(args) => return attempts::test(args, globals).await,
        DrillCommand::Verify(args) => return verify::verify(args, globals).await,
        DrillCommand::Attempt { job } => runner::work_as_child(&job).await?,
        DrillCommand::Add { source } => packs::add(&source, as_json)?,
        DrillCommand::New { name, pack } => new::new(&name, &pack)?,
        DrillCommand::Report { files, html } => results::report(&files, html.as_deref(), as_json)?,
        DrillCommand::Shell { shell } => {
            return Err(become_shell(&shell)).context(format!("cannot run {}", shell.display()));
        }
        DrillCommand::Playbook => {
            let guide = setpiece_checks::playbook::get("DRILL_AUTHORING")?;
            playbook::print(&guide.instantiate([])?);
        }
        DrillCommand::Control { words } => {
            let answer = control::send(&words).await?;
            if !answer.is_empty() {
                output::print(answer);
            }
        }
        DrillCommand::Ls(args) => packs::list(&args.select(&[])?, as_json),
        DrillCommand::Validate {
            drills,
            packs: args,
        } => {
            let drills = args.select(&drills)?;
            if as_json {
                packs::list(&drills, as_json);
            } else {
                let checked = count(drills.len(), "drill");
                output::print(format_args!("No problem in {checked}."));
            }
        }
    }
    Ok(exit::DONE)
}
