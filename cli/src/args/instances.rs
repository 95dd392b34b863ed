//! The arguments of the commands that make, list and remove instances.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use setpiece_core::InstanceId;
use setpiece_queue::use_cases::view::Subject;

use super::headers::HeaderArgs;
use super::values::duration;

#[derive(Args, Default, Clone)]
pub struct UpArgs {
    pub scenario: String,
    /// By default, `default`
    #[arg(long, conflicts_with = "url")]
    pub deployment: Option<String>,
    /// By default, the active one
    #[arg(long, conflicts_with = "recipes")]
    pub snapshot: Option<String>,
    /// Tear it down after this long, such as 30m
    #[arg(long, value_parser = duration)]
    pub ttl: Option<Duration>,
    /// What it is for, such as run:4711
    #[arg(long, value_name = "KIND:ID")]
    pub subject: Option<Subject>,
    /// An SDK endpoint to use with no set-up. The shared secret comes from SETPIECE_SDK_SECRET
    #[arg(long)]
    pub url: Option<String>,
    /// A recipe file for this instance alone. With --url, by default autonoma/scenario-recipes.json
    #[arg(long, value_name = "FILE")]
    pub recipes: Option<PathBuf>,
    #[command(flatten)]
    pub headers: HeaderArgs,
}

#[derive(Args)]
pub struct OutputArgs {
    /// Print the instance in this form
    #[arg(long, short, alias = "format", ignore_case = true)]
    pub output: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Json,
    /// `export` lines for a POSIX shell
    Env,
    /// Playwright's storageState
    StorageState,
}

#[derive(Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("which").required(true).multiple(true))]
pub struct DownArgs {
    #[arg(value_name = "ID", group = "which", conflicts_with_all = ["subject", "deployment"])]
    pub ids: Vec<InstanceId>,
    /// All instances of a subject
    #[arg(long, value_name = "KIND:ID", group = "which")]
    pub subject: Option<Subject>,
    /// All instances of a deployment
    #[arg(long, group = "which")]
    pub deployment: Option<String>,
    /// Return once the teardown is queued
    #[arg(long)]
    pub no_wait: bool,
}

#[derive(Args)]
pub struct ListArgs {
    /// REQUESTED, UP_SUCCESS, UP_FAILED, DOWN_SUCCESS or DOWN_FAILED
    #[arg(long)]
    pub status: Option<String>,
    #[arg(long)]
    pub deployment: Option<String>,
    #[arg(long)]
    pub scenario: Option<String>,
    #[arg(long, value_name = "KIND:ID")]
    pub subject: Option<Subject>,
    /// How many to list. By default, 50 instances or all leaks
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
}

#[derive(Subcommand)]
pub enum LeakCommand {
    /// Try failed teardowns again
    Retry {
        #[arg(value_name = "ID", required = true)]
        ids: Vec<InstanceId>,
    },
    /// Close leaks whose rows are gone
    Dismiss {
        #[arg(value_name = "ID", required = true)]
        ids: Vec<InstanceId>,
    },
}
