//! The arguments of `drill play`, `run` and `test`.

use std::path::PathBuf;
use std::time::Duration;

use super::packs::PackArgs;
use super::sandbox::SandboxArgs;
use crate::args::duration;
use crate::checks::instances::InstanceArgs;
use crate::checks::report::ReportArgs;

#[derive(clap::Args)]
pub struct Common {
    #[command(flatten)]
    pub packs: PackArgs,
    /// This cause alone, in a drill that has several
    #[arg(long, value_name = "NAME")]
    pub fault: Option<String>,
    /// Store the results here, for `drill report`
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub report: ReportArgs,
    #[command(flatten)]
    pub instances: InstanceArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(clap::Args)]
pub struct PlayArgs {
    /// A drill's id or folder. By default, a random one
    pub drill: Option<String>,
    #[arg(long, default_value = "1h", value_parser = duration)]
    pub time_limit: Duration,
    #[command(flatten)]
    pub common: Common,
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// Drills' ids or folders. By default, all drills of the packs
    #[arg(value_name = "DRILL")]
    pub drills: Vec<String>,
    /// A shell command that repairs. It runs in the drill's folder, with the briefing on standard input. Can be repeated
    #[arg(long, value_name = "CMD", required = true)]
    pub repair: Vec<String>,
    /// What each --repair is called in the results, in order. By default, a hash of the command
    #[arg(long, value_name = "NAME")]
    pub label: Vec<String>,
    /// How many times each repairer tries each drill
    #[arg(long, alias = "repeats", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    pub repeat: u16,
    /// For one repair. Running out of time is a failure
    #[arg(long, alias = "timeout", default_value = "15m", value_parser = duration)]
    pub time_limit: Duration,
    /// Go on with the interrupted run whose results are in this file. Give the other arguments as before
    #[arg(long, value_name = "FILE")]
    pub resume: Option<PathBuf>,
    /// How many attempts run at once
    #[arg(long, short, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    pub jobs: u16,
    #[command(flatten)]
    pub common: Common,
}

#[derive(clap::Args)]
pub struct TestArgs {
    /// Drills' ids, or folders of drills or packs
    #[arg(value_name = "PATH", required_unless_present = "all")]
    pub drills: Vec<String>,
    /// All drills of the packs
    #[arg(long, conflicts_with = "drills")]
    pub all: bool,
    /// Try only the reference repairs, and not the shortcuts that must fail
    #[arg(long)]
    pub no_shortcuts: bool,
    /// How many attempts run at once
    #[arg(long, short, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    pub jobs: u16,
    #[command(flatten)]
    pub common: Common,
}
