//! `drill play`, `run` and `test`: each is a list of attempts, in a process each.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use setpiece_checks::files::write_whole;
use setpiece_checks::process_tree;
use setpiece_checks::report::Report;
use setpiece_common::text::suggest;
use setpiece_core::json;
use setpiece_drills::attempt::Repairer;
use setpiece_drills::results::{Attempt, Results};
use setpiece_drills::{Drill, Kind};

use super::child::spawn;
use super::packs::PackArgs;
use crate::args::duration;
use crate::checks::instances::InstanceArgs;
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
    borrow: InstanceArgs,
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

pub struct Planned<'a> {
    pub drill: &'a Drill,
    pub fault: usize,
    label: String,
    pub repairer: Repairer,
}

impl Common {
    /// The numbers of the faults that may be used.
    fn faults(&self, drill: &Drill) -> Result<Vec<usize>> {
        let faults = drill.faults();
        let Some(wanted) = &self.fault else {
            return Ok((0..faults.len().max(1)).collect());
        };
        let unknown = || {
            usage(format!(
                "`{}` has no fault `{wanted}`{}",
                drill.copy.id,
                suggest(wanted, faults.iter().map(|fault| fault.name.as_str()))
            ))
        };
        Ok(vec![
            faults
                .iter()
                .position(|fault| fault.name == *wanted)
                .ok_or_else(unknown)?,
        ])
    }
}

fn draw<T>(choices: &[T]) -> &T {
    &choices[uuid::Uuid::new_v4().as_u128() as u32 as usize % choices.len()]
}

pub async fn play(args: PlayArgs, globals: &Globals) -> Result<Code> {
    let drills = args.common.packs.select(args.drill.as_slice())?;
    let drill = draw(&drills);
    output::note("Starting the system, and breaking it…");
    let planned = Planned {
        drill,
        fault: *draw(&args.common.faults(drill)?),
        label: "player".into(),
        repairer: Repairer::Player,
    };
    carry_out(vec![planned], &args.common, args.time_limit, 1, globals).await
}

pub async fn run(mut args: RunArgs, globals: &Globals) -> Result<Code> {
    if !args.label.is_empty() && args.label.len() != args.repair.len() {
        return Err(usage("give one `--label` for each `--repair`, or none"));
    }
    let drills = args.common.packs.select(&args.drills)?;
    let mut planned = Vec::new();
    for drill in drills
        .iter()
        .flat_map(|drill| std::iter::repeat_n(drill, args.repeat.into()))
    {
        // Every repairer meets the same cause.
        let fault = *draw(&args.common.faults(drill)?);
        planned.extend(args.repair.iter().enumerate().map(|(number, line)| {
            // Not the command itself, which may hold a key. Its hash keeps two commands' results apart.
            let label = args.label.get(number).cloned().unwrap_or_else(|| {
                format!("repairer-{}", &setpiece_core::ids::sha256_hex(line)[..6])
            });
            Planned {
                drill,
                fault,
                label,
                repairer: Repairer::Command(line.clone()),
            }
        }));
    }
    args.common.output.get_or_insert_with(|| {
        format!(
            "drill-results-{}.json",
            chrono::Utc::now().format("%Y%m%dT%H%M%S%.3fZ")
        )
        .into()
    });
    carry_out(planned, &args.common, args.time_limit, args.jobs, globals).await
}

pub async fn test(args: TestArgs, globals: &Globals) -> Result<Code> {
    let drills = args.common.packs.select(&args.drills)?;
    let mut planned = Vec::new();
    for drill in &drills {
        planned.extend(args.common.faults(drill)?.into_iter().map(|fault| Planned {
            drill,
            fault,
            label: "oracle".into(),
            repairer: Repairer::Oracle,
        }));
    }
    carry_out(planned, &args.common, Duration::ZERO, args.jobs, globals).await
}

async fn carry_out(
    planned: Vec<Planned<'_>>,
    common: &Common,
    time_limit: Duration,
    jobs: u16,
    globals: &Globals,
) -> Result<Code> {
    process_tree::adopt_orphans();
    let mut signals = Signals::catch()?;
    // Containers have fixed ports and names.
    let jobs = if planned.iter().any(|it| it.drill.kind() == Kind::Compose) {
        1
    } else {
        jobs
    };
    let is_test = planned
        .iter()
        .all(|it| matches!(it.repairer, Repairer::Oracle));
    let mut results = Results {
        attempts: Vec::new(),
    };
    common
        .output
        .iter()
        .try_for_each(|path| store(&results, path))?;

    let forks: Vec<_> = planned
        .iter()
        .map(|planned| (planned, signals.fork()))
        .collect();
    let attempt = async |(planned, mut signals): (&Planned, Signals)| {
        signals.unless_interrupted(std::future::ready(())).await?;
        let in_process =
            async |actor, signals: &mut Signals| spawn(planned, time_limit, actor, signals).await;
        let attempt = common
            .borrow
            .with_actor(globals, &mut signals, in_process)
            .await
            .flatten();
        Some(Attempt {
            repairer: planned.label.clone(),
            ..attempt.unwrap_or_else(|error| {
                Attempt::not_carried_out(&planned.drill.copy, format!("{error:#}"))
            })
        })
    };
    let mut ended = stream::iter(forks)
        .map(attempt)
        .buffer_unordered(jobs.into());
    let mut stored = Ok(());
    while let Some(attempt) = ended.next().await {
        attempt
            .iter()
            .filter(|_| !globals.json)
            .for_each(|attempt| output::print(&attempt.check));
        results.attempts.extend(attempt);
        stored = common
            .output
            .iter()
            .try_for_each(|path| store(&results, path));
    }
    drop(ended);
    stored?;

    common
        .output
        .iter()
        .for_each(|path| output::note(format_args!("The results are in {}.", path.display())));
    let mut report = Report::new(
        results
            .attempts
            .iter()
            .map(|attempt| attempt.check.clone())
            .collect(),
    );
    // When the drill is what is being tested, a fault that does not bite is its failure.
    if is_test
        && results
            .attempts
            .iter()
            .filter_map(|attempt| attempt.failure.as_ref())
            .any(|failure| !matches!(failure.phase.as_str(), "start" | "attempt"))
    {
        report.outcome = setpiece_checks::report::Outcome::Failed;
    }
    let code = common
        .report
        .finish(&report, globals.json.then(|| json::text(&results)))?;
    let is_played = planned
        .iter()
        .any(|it| matches!(it.repairer, Repairer::Player));
    Ok(
        if is_played
            || signals
                .unless_interrupted(std::future::ready(()))
                .await
                .is_some()
        {
            code
        } else {
            signals.exit_code()
        },
    )
}

/// After each attempt, and whole, so that an interrupted run keeps what it has.
fn store(results: &Results, path: &Path) -> Result<()> {
    Ok(write_whole(path, json::text(results))?)
}
