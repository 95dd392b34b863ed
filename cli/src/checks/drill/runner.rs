//! Making a list of attempts, in a process each, and storing their results.

use std::path::Path;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use setpiece_checks::files::write_whole;
use setpiece_checks::report::Outcome;
use setpiece_common::json;
use setpiece_drills::child::{self, Conditions};
use setpiece_drills::debrief::debrief;
use setpiece_drills::plan::PlannedAttempt;
use setpiece_drills::results::{Attempt, Results};
use setpiece_drills::{Kind, Repairer};

use super::args::Common;
use crate::checks::instances::Teardowns;
use crate::exit::Code;
use crate::globals::Globals;
use crate::output;
use crate::signals::Signals;

/// The attempts of one command.
pub struct Run<'a> {
    pub planned: Vec<PlannedAttempt<'a>>,
    /// What a run that is resumed has finished already.
    pub finished: Results,
    pub conditions: Conditions,
    pub jobs: u16,
    /// Whether the drills are being judged, and not the repairers.
    pub is_test: bool,
}

pub async fn carry_out(run: Run<'_>, common: &Common, globals: &Globals) -> Result<Code> {
    let planned = &run.planned;
    let mut signals = Signals::catch()?;
    // Containers have fixed ports and names, so only one drill's can run at a time.
    let has_containers = planned.iter().any(|it| it.drill.kind() == Kind::Compose);
    let jobs = if has_containers { 1 } else { run.jobs };
    let mut results = run.finished;
    common.store(&results)?;

    let teardowns = Teardowns::default();
    let mut attempts = Vec::new();
    for one in planned {
        let signals = signals.fork();
        attempts.push(attempt(
            one,
            common,
            &run.conditions,
            globals,
            &teardowns,
            signals,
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

    if let ([played], [attempt]) = (planned.as_slice(), results.attempts.as_slice())
        && is_played(played)
        && attempt.check.outcome != Outcome::Error
        && !globals.json
        && let Some(text) = debrief(played.drill, attempt)
    {
        output::print(format_args!("\n{text}\n"));
    }

    let report = if run.is_test {
        results.report_on_drills()
    } else {
        results.report()
    };
    let json = globals.json.then(|| json::text(&results));
    let code = common.report.finish(&report, json)?;
    // A player's Ctrl-C was meant for their shell.
    if !planned.iter().any(is_played) && has_signal_come(&mut signals).await {
        if let Some(path) = common.output.as_ref().filter(|_| !run.is_test) {
            let path = path.display();
            output::note(format_args!(
                "To go on, repeat the command with `--resume {path}`."
            ));
        }
        return Ok(signals.exit_code());
    }
    Ok(teardowns.exit_code(code))
}

/// Gives `None` if a signal came before the attempt began.
async fn attempt(
    planned: &PlannedAttempt<'_>,
    common: &Common,
    conditions: &Conditions,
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
        Ok(child::spawn(planned, conditions, actor, next_stop).await?)
    };
    let result = common
        .instances
        .with_actor(globals, teardowns, &mut signals, in_child)
        .await;
    let mut attempt = match result.flatten() {
        Ok(attempt) => attempt,
        Err(error) => Attempt {
            sandboxed: conditions.is_sandboxed(planned.drill),
            ..Attempt::not_carried_out(&planned.drill.copy, format!("{error:#}"))
        },
    };
    attempt.repairer = planned.label.clone();
    attempt.round = Some(planned.round);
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
