//! The options that several subcommands of `story` take.

use setpiece_stories::{JudgeConfig, Require};

const DEFAULT_JOBS: u16 = 4;

#[derive(clap::Args)]
pub struct Choice {
    /// Files, folders, ids or domains. By default, the catalog
    #[arg(value_name = "STORY")]
    pub stories: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The model (SETPIECE_LLM_URL, SETPIECE_LLM_MODEL, SETPIECE_LLM_KEY)")]
pub struct JudgeArgs {
    /// Judge with this model, whatever the stories say
    #[arg(long, value_name = "NAME")]
    judge_model: Option<String>,
    /// How many calls to the model, and trajectories, at once. By default 4, or 1 for a run with no --scenario
    #[arg(long, short, value_parser = clap::value_parser!(u16).range(1..))]
    pub jobs: Option<u16>,
}

impl JudgeArgs {
    pub fn overrides(&self, require: Option<Require>) -> JudgeConfig {
        JudgeConfig {
            model: self.judge_model.clone(),
            require,
            ..JudgeConfig::default()
        }
    }

    pub fn jobs(&self) -> usize {
        self.jobs.unwrap_or(DEFAULT_JOBS).into()
    }
}
