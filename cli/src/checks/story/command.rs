//! The subcommands of `story`.

use std::path::PathBuf;

use anyhow::Result;
use setpiece_stories::store::Store;

use super::args::{Choice, JudgeArgs};
use super::{advice, authoring, results, run};
use crate::checks::errors;
use crate::exit::{self, Code, NotCarriedOut};
use crate::globals::Globals;

#[derive(clap::Args)]
pub struct StoryArgs {
    /// Where stories, runs and history are kept. By default, the repository's `.scenarios`
    #[arg(long, global = true, env = "SETPIECE_STORIES", value_name = "DIR")]
    dir: Option<PathBuf>,
    #[command(subcommand)]
    command: StoryCommand,
}

#[derive(clap::Subcommand)]
enum StoryCommand {
    /// Make the folder for stories, or change how it is stored
    Init {
        /// `holdout`, the default, keeps stories out of git, so that code cannot be shaped to them
        #[arg(long, value_parser = ["holdout", "in-repo"])]
        storage: Option<String>,
    },
    /// Write a draft to fill in
    New {
        /// Such as orders/pay-an-order
        #[arg(value_name = "DOMAIN/ID")]
        name: String,
        /// What the user wants
        #[arg(long)]
        intent: Option<String>,
    },
    /// Report every problem in stories, without sending anything
    Check(Choice),
    /// Have the model say which criteria are too vague, too rigid, entangled or not user-centred
    Review {
        #[command(flatten)]
        choice: Choice,
        #[command(flatten)]
        judge: JudgeArgs,
    },
    /// List stories with their last scores
    Ls(Choice),
    /// List a story's scores, by version
    History { story: String },
    /// Act stories out, and judge them. Exits with 1 if one fails, and with 3 if a verdict is missing
    Run(Box<run::RunArgs>),
    /// Judge a run's trajectories again, by today's criteria and judge
    Judge(run::JudgeAgainArgs),
    /// Show a run's results again
    Report {
        /// By default, the last
        run: Option<String>,
        #[command(flatten)]
        output: results::OutputArgs,
    },
    /// Try the judge on trajectories whose right verdicts are known
    Calibrate {
        /// Exit with 1 below this share of right verdicts
        #[arg(long, value_name = "SHARE", default_value = "0.9", value_parser = advice::share)]
        min_agreement: f64,
        /// A file of your own cases, in place of those that come with Setpiece
        #[arg(long, value_name = "FILE")]
        cases: Option<PathBuf>,
        #[command(flatten)]
        judge: JudgeArgs,
    },
}

pub async fn story(args: StoryArgs, globals: &Globals) -> Result<Code> {
    let store = match args.dir {
        Some(folder) => Store(folder),
        None => Store(default_folder()?),
    };
    let error = match dispatch(args.command, &store, globals).await {
        Ok(code) => return Ok(code),
        Err(error) => errors::classify(error),
    };
    // The exit code 1 is kept for a story that has failed.
    if exit::of_error(&error) == exit::FAILED {
        return Err(NotCarriedOut(format!("{error:#}")).into());
    }
    Err(error)
}

/// It is relative at the top of the repository, so that paths in messages are usually short.
fn default_folder() -> Result<PathBuf> {
    let folder = setpiece_client::repository_root()?.join(".scenarios");
    let here = std::env::current_dir()?;
    Ok(folder.strip_prefix(here).unwrap_or(&folder).into())
}

async fn dispatch(command: StoryCommand, store: &Store, globals: &Globals) -> Result<Code> {
    let as_json = globals.json;
    match command {
        StoryCommand::Init { storage } => authoring::init(store, storage.as_deref())?,
        StoryCommand::New { name, intent } => authoring::new(store, &name, intent, as_json)?,
        StoryCommand::Check(choice) => authoring::check(store, &choice.stories, as_json)
            .inspect_err(|error| errors::print_problems(error, as_json))?,
        StoryCommand::Ls(choice) => authoring::list(store, &choice.stories, as_json)?,
        StoryCommand::History { story } => authoring::history(store, &story, as_json)?,
        StoryCommand::Review { choice, judge } => {
            return advice::review(store, &choice.stories, &judge, as_json).await;
        }
        StoryCommand::Calibrate {
            min_agreement,
            cases,
            judge,
        } => {
            return advice::calibrate(store, cases.as_deref(), min_agreement, &judge, as_json)
                .await;
        }
        StoryCommand::Run(args) => return run::run(store, *args, globals).await,
        StoryCommand::Judge(args) => return run::judge_again(store, args, as_json).await,
        StoryCommand::Report { run, output } => {
            return results::report(store, run.as_deref(), &output, as_json);
        }
    }
    Ok(exit::DONE)
}
