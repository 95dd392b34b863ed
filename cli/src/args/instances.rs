//! The arguments of the commands that make, list and remove instances.

use std::ffi::OsString;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use setpiece_client::KEPT_BY_DEFAULT;
use setpiece_queue::use_cases::view::Subject;

use super::source::{DeploymentFilter, SourceArgs};
use super::values::duration;

#[derive(Args, Default, Clone)]
pub struct UpArgs {
    #[command(flatten)]
    pub source: SourceArgs,
    /// Tear it down after this long, such as 30m
    #[arg(long, value_parser = duration)]
    pub ttl: Option<Duration>,
    /// What it is for, such as run:4711
    #[arg(long, value_name = "KIND:ID")]
    pub subject: Option<Subject>,
}

#[derive(Args)]
pub struct RunArgs {
    #[arg(required_unless_present = "instance")]
    pub scenario: Option<String>,
    #[command(flatten)]
    pub up: UpArgs,
    #[command(flatten)]
    pub login: LoginArgs,
    /// If the command fails, keep its data for this long. By default, 1h
    #[arg(long, value_name = "DURATION", num_args = 0..=1, require_equals = true, default_missing_value = KEPT_BY_DEFAULT, value_parser = duration)]
    pub keep_on_failure: Option<Duration>,
    /// Fail if rows are left in the app's database after the teardown
    #[arg(long, conflicts_with = "instance")]
    pub fail_on_residue: bool,
    /// Run on an instance that is up already, and leave it up
    #[arg(long, value_name = "ID", conflicts_with_all = ["scenario", "keep_on_failure", "ttl", "subject", "set", "set_env"])]
    pub instance: Option<String>,
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct LoginArgs {
    /// Log in as the record with this alias. By default, as the recipe's `login`
    #[arg(long, value_name = "ALIAS")]
    pub login: Option<String>,
}

#[derive(Args)]
pub struct OutputArgs {
    /// Print the instance in this form
    #[arg(long, short, alias = "format", ignore_case = true)]
    pub output: Option<Format>,
    #[command(flatten)]
    pub login: LoginArgs,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Json,
    /// `export` lines for a POSIX shell
    Env,
    /// Playwright's storageState
    StorageState,
}

#[derive(Args, Default)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("which").args(["deployment", "url"]).required(true).multiple(true))]
pub struct DownArgs {
    #[arg(value_name = "ID", group = "which", conflicts_with_all = ["subject", "deployment", "url"])]
    pub ids: Vec<String>,
    /// All instances of a subject
    #[arg(long, value_name = "KIND:ID", group = "which")]
    pub subject: Option<Subject>,
    #[command(flatten)]
    pub filter: DeploymentFilter,
    /// Return once the teardown is queued
    #[arg(long)]
    pub no_wait: bool,
}

#[derive(Args, Default)]
pub struct ListArgs {
    /// REQUESTED, UP_SUCCESS, UP_FAILED, DOWN_SUCCESS or DOWN_FAILED
    #[arg(long)]
    pub status: Option<String>,
    #[command(flatten)]
    pub filter: DeploymentFilter,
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
    Retry(WhichLeaks),
    /// Close leaks whose rows are gone
    Dismiss(WhichLeaks),
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct WhichLeaks {
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    /// All leaks with this cause, as `setpiece leaks` shows it
    #[arg(long, value_name = "ID")]
    pub cause: Option<String>,
}

#[derive(Subcommand)]
pub enum BreakerCommand {
    /// List the open breakers
    Ls,
    /// Close breakers, so that their ups are sent again
    Reset {
        /// By default, all
        scenario: Option<String>,
        #[command(flatten)]
        filter: DeploymentFilter,
    },
}
