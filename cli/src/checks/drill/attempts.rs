//! `drill play`, `run` and `test`: each is a list of attempts, in a process each.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use setpiece_checks::files::write_whole;
use setpiece_common::json;
use setpiece_drills::plan::{self, PlannedAttempt};
use setpiece_drills::results::{Attempt, Results};
use setpiece_drills::{Kind, Repairer, child};

use super::packs::PackArgs;
use crate::args::duration;
use crate::checks::instances::{InstanceArgs, Teardowns};
use crate::checks::report::ReportArgs;
use crate::exit::{Code, usage};
use crate::globals::Globals;
use crate::output;
use crate::signals::Signals;

#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    packs: PackArgs,
    /// This cause alone, in a drill that has several
    #[arg(long, value_name = "NAME")]
    fault: Option<String>,
    /// Store the results here, for `drill report`
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    instances: InstanceArgs,
}

#[derive(clap::Args)]
pub struct PlayArgs {
    /// A drill's id or folder. By default, a random one
    drill: Option<String>,
    #[arg(long, default_value = "1h", value_parser = duration)]
    time_limit: Duration,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// Drills' ids or folders. By default, all drills of the packs
    #[arg(value_name = "DRILL")]
    drills: Vec<String>,
    /// A shell command that repairs. It runs in the drill's folder, with the briefing on standard input. Can be repeated
    #[arg(long, value_name = "CMD", required = true)]
    repair: Vec<String>,
    /// What each --repair is called in the results, in order. By default, a hash of the command
    #[arg(long, value_name = "NAME")]
    label: Vec<String>,
    /// How many times each repairer tries each drill
    #[arg(long, alias = "repeats", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    /// For one repair. Running out of time is a failure
    #[arg(long, alias = "timeout", default_value = "15m", value_parser = duration)]
    time_limit: Duration,
    /// How many attempts run at once
    #[arg(long, short, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct TestArgs {
    /// Drills' ids, or folders of drills or packs
    #[arg(value_name = "PATH", required_unless_present = "all")]
    drills: Vec<String>,
    /// All drills of the packs
    #[arg(long, conflicts_with = "drills")]
    all: bool,
    /// How many attempts run at once
    #[arg(long, short, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    #[command(flatten)]
    common: Common,
}

pub async fn play(args: PlayArgs, globals: &Globals) -> Result<Code> {
    let drills = args.common.packs.select(args.drill.as_slice())?;
    output::note("Starting the system, and breaking it…");
    let planned = plan::for_player(&drills, args.common.fault.as_deref())?;
    carry_out(&[planned], &args.common, args.time_limit, 1, globals).await
}

pub async fn run(mut args: RunArgs, globals: &Globals) -> Result<Code> {
    if !args.label.is_empty() && args.label.len() != args.repair.len() {
        return Err(usage("give one `--label` for each `--repair`, or none"));
    }
    let drills = args.common.packs.select(&args.drills)?;
    let fault = args.common.fault.as_deref();
    let planned = plan::for_commands(&drills, fault, &args.repair, &args.label, args.repeat)?;
    if args.common.output.is_none() {
        let now = chrono::Utc::now().format("%Y%m%dT%H%M%S%.3fZ");
        args.common.output = Some(format!("drill-results-{now}.json").into());
    }
    carry_out(&planned, &args.common, args.time_limit, args.jobs, globals).await
}

pub async fn test(args: TestArgs, globals: &Globals) -> Result<Code> {
    let drills = args.common.packs.select(&args.drills)?;
    let planned = plan::for_oracle(&drills, args.common.fault.as_deref())?;
    carry_out(&planned, &args.common, Duration::ZERO, args.jobs, globals).await
}

async fn carry_out(
    planned: &[PlannedAttempt<'_>],
    common: &Common,
    time_limit: Duration,
    jobs: u16,
    globals: &Globals,
) -> Result<Code> {
    let mut signals = Signals::catch()?;
    // Containers have fixed ports and names, so only one drill's can run at a time.
    let has_containers = planned.iter().any(|it| it.drill.kind() == Kind::Compose);
    let jobs = if has_containers { 1 } else { jobs };
    let mut results = Results::default();
    common.store(&results)?;

    let teardowns = Teardowns::default();
    let mut attempts = Vec::new();
    for one in planned {
        let signals = signals.fork();
        attempts.push(attempt(
            one, common, time_limit, globals, &teardowns, signals,
        ));
    }
    let mut ended = stream::iter(attempts).buffer_unordered(jobs.into());
    // A failure to store must not cut short the attempts that are still running.
    let mut stored = Ok(());
    while let Some(attempt) = ended.next().await {
        if let Some(attempt) = attempt {
            if !globals.json {
                output::print(&attempt.check);
            }
            results.attempts.push(attempt);
        }
        stored = common.store(&results);
    }
    stored?;
    if let Some(path) = &common.output {
        output::note(format_args!("The results are in {}.", path.display()));
    }

    let is_test = planned
        .iter()
        .all(|it| matches!(it.repairer, Repairer::Oracle));
    let report = if is_test {
        results.report_on_drills()
    } else {
        results.report()
    };
    let json = globals.json.then(|| json::text(&results));
    let code = common.report.finish(&report, json)?;
    // A player's Ctrl-C was meant for their shell.
    if !planned.iter().any(is_played) && has_signal_come(&mut signals).await {
        return Ok(signals.exit_code());
    }
    Ok(teardowns.exit_code(code))
}

/// Gives `None` if a signal came before the attempt began.
async fn attempt(
    planned: &PlannedAttempt<'_>,
    common: &Common,
    time_limit: Duration,
    globals: &Globals,
    teardowns: &Teardowns,
    mut signals: Signals,
) -> Option<Attempt> {
    if has_signal_come(&mut signals).await {
        return None;
    }
    let in_child = async |actor, signals: &mut Signals| {
        let next_stop = async || {
            if is_played(planned) {
                next_untyped_signal(signals).await;
            } else {
                signals.next().await;
            }
        };
        Ok(child::spawn(planned, time_limit, actor, next_stop).await?)
    };
    let result = common
        .instances
        .with_actor(globals, teardowns, &mut signals, in_child)
        .await;
    let mut attempt = match result.flatten() {
        Ok(attempt) => attempt,
        Err(error) => Attempt::not_carried_out(&planned.drill.copy, format!("{error:#}")),
    };
    attempt.repairer = planned.label.clone();
    Some(attempt)
}

/// `drill attempt`: the process that `child::spawn` starts.
pub async fn work_as_child(job_file: &Path) -> Result<()> {
    let mut signals = Signals::catch()?;
    setpiece_queue::process::allow_many_sockets();
    Ok(child::work(job_file, next_untyped_signal(&mut signals)).await?)
}

fn is_played(planned: &PlannedAttempt) -> bool {
    matches!(planned.repairer, Repairer::Player)
}

/// What a player types is for their shell, and does not end the attempt.
async fn next_untyped_signal(signals: &mut Signals) {
    while signals.next().await.is_typed {}
}

async fn has_signal_come(signals: &mut Signals) -> bool {
    let nothing = std::future::ready(());
    signals.unless_interrupted(nothing).await.is_none()
}

impl Common {
    /// This follows each attempt, so that an interrupted run keeps what it has.
    fn store(&self, results: &Results) -> Result<()> {
        if let Some(path) = &self.output {
            write_whole(path, json::text(results))?;
        }
        Ok(())
    }
}
