//! `story`.

mod advice;
mod authoring;
mod library;
mod run;
mod storage;
mod troupe;

use std::path::PathBuf;

use anyhow::Result;
use setpiece_core::settings::variable;
use setpiece_stories::config::{JudgeConfig, Require};
use setpiece_stories::model::Model;
use setpiece_stories::store::Store;

use crate::exit::{self, Code, NotCarriedOut, usage};
use crate::globals::Globals;

const DEFAULT_JOBS: u16 = 4;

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
        output: run::OutputArgs,
    },
    /// Try the judge on trajectories whose right verdicts are known
    Calibrate {
        /// Exit with 1 below this share of right verdicts
        #[arg(long, value_name = "SHARE", default_value = "0.9", value_parser = advice::share)]
        min_agreement: f64,
        #[command(flatten)]
        judge: JudgeArgs,
    },
}

#[derive(clap::Args)]
struct Choice {
    /// Files, folders, ids or domains. By default, the catalog
    #[arg(value_name = "STORY")]
    stories: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The model (SETPIECE_LLM_URL, SETPIECE_LLM_MODEL, SETPIECE_LLM_KEY)")]
struct JudgeArgs {
    /// Judge with this model, whatever the stories say
    #[arg(long, value_name = "NAME")]
    judge_model: Option<String>,
    /// How many calls to the model, and trajectories, at once. By default 4, or 1 for a run with no --scenario
    #[arg(long, short, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
}

impl JudgeArgs {
    fn overrides(&self, require: Option<Require>) -> JudgeConfig {
        JudgeConfig {
            model: self.judge_model.clone(),
            require,
            ..JudgeConfig::default()
        }
    }

    fn jobs(&self) -> usize {
        self.jobs.unwrap_or(DEFAULT_JOBS).into()
    }
}

pub async fn story(args: StoryArgs, globals: &Globals) -> Result<Code> {
    // Paths in messages are short in the usual case, at the top of the repository.
    let default = setpiece_client::repository_root()?.join(".scenarios");
    let store = &Store(
        args.dir.unwrap_or(
            default
                .strip_prefix(std::env::current_dir()?)
                .unwrap_or(&default)
                .into(),
        ),
    );
    let as_json = globals.json;
    let done = |()| exit::DONE;
    let result = match args.command {
        StoryCommand::Init { storage } => storage::init(store, storage.as_deref()).map(done),
        StoryCommand::New { name, intent } => {
            authoring::new(store, &name, intent, as_json).map(done)
        }
        StoryCommand::Check(choice) => authoring::check(store, &choice.stories, as_json).map(done),
        StoryCommand::Ls(choice) => authoring::list(store, &choice.stories, as_json).map(done),
        StoryCommand::History { story } => authoring::history(store, &story, as_json).map(done),
        StoryCommand::Review { choice, judge } => {
            advice::review(store, &choice.stories, &judge, as_json).await
        }
        StoryCommand::Calibrate {
            min_agreement,
            judge,
        } => advice::calibrate(store, min_agreement, &judge, as_json).await,
        StoryCommand::Run(args) => run::run(store, *args, globals).await,
        StoryCommand::Judge(args) => run::judge_again(store, args, as_json).await,
        StoryCommand::Report { run, output } => {
            run::report(store, run.as_deref(), &output, as_json)
        }
    };
    // 1 is for a story that has failed.
    result
        .map_err(crate::checks::errors::classify)
        .map_err(|error| {
            if exit::of_error(&error) == exit::FAILED {
                NotCarriedOut(format!("{error:#}")).into()
            } else {
                error
            }
        })
}

/// There is no default, so nothing is sent anywhere until one is named.
fn model() -> Result<Model> {
    let (Some(url), Some(name)) = (variable("SETPIECE_LLM_URL"), variable("SETPIECE_LLM_MODEL"))
    else {
        anyhow::bail!(
            "there is no judge: set SETPIECE_LLM_URL to an OpenAI-compatible API, such as http://localhost:8080/v1, and SETPIECE_LLM_MODEL. A key goes in SETPIECE_LLM_KEY"
        );
    };
    let url = setpiece_common::http::parse_url(&url)
        .map_err(|rule| usage(format!("SETPIECE_LLM_URL {rule}")))?;
    let retries = variable("SETPIECE_LLM_RETRIES").map_or(Ok(5), |text| text.parse());
    let retries = retries.map_err(|_| usage("SETPIECE_LLM_RETRIES is a whole number"))?;
    let timeout = crate::args::duration(&variable("SETPIECE_LLM_TIMEOUT").unwrap_or("10m".into()));
    let timeout = timeout.map_err(|rule| usage(format!("SETPIECE_LLM_TIMEOUT: {rule}")))?;
    Model::new(
        url,
        name,
        variable("SETPIECE_LLM_KEY").as_deref(),
        retries,
        timeout,
    )
    .map_err(|cause| usage(format!("SETPIECE_LLM_KEY: {cause}")))
}
