//! The process that one attempt runs in, from both sides.

use std::path::Path;
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getppid};
use setpiece_checks::http::Actor;
use setpiece_checks::process_tree;
use setpiece_core::json;
use setpiece_drills::attempt::{Job, Repairer};
use setpiece_drills::results::Attempt;

use super::attempts::Planned;
use crate::signals::Signals;

/// The attempts' processes. Any other child was adopted from one that was killed.
static RUNNING: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// Each of the two processes cleans up if the other is killed.
pub async fn spawn(
    planned: &Planned<'_>,
    time_limit: Duration,
    actor: Actor,
    signals: &mut Signals,
) -> Result<Attempt> {
    let (scratch, mailbox) = (
        tempfile::Builder::new().prefix("drill-").tempdir()?,
        tempfile::tempdir()?,
    );
    let job = Job {
        drill: planned.drill.copy.clone(),
        fault: planned.fault,
        repairer: planned.repairer.clone(),
        time_limit,
        actor,
        scratch: scratch.path().canonicalize()?,
    };
    let letter = mailbox.path().join("job");
    std::fs::write(&letter, json::text(&(std::process::id(), &job)))?;

    let mut command = tokio::process::Command::new(std::env::current_exe()?);
    command.args(["drill", "attempt"]).arg(&letter);
    let is_played = matches!(job.repairer, Repairer::Player);
    if !is_played {
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .process_group(0);
    }
    let mut child = command.spawn()?;
    RUNNING
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .extend(child.id().map(|pid| Pid::from_raw(pid as i32)));
    let status = loop {
        tokio::select! {
            status = child.wait() => break status?,
            // What a player types is for their shell.
            signal = signals.next() => if let (Some(pid), false) = (child.id(), is_played && signal.is_typed) {
                _ = kill(Pid::from_raw(pid as i32), Signal::SIGTERM);
            },
        }
    };
    let Ok(answer) = std::fs::read(letter.with_file_name("answer")) else {
        process_tree::kill_all_but(&RUNNING.lock().unwrap_or_else(PoisonError::into_inner));
        return Err(anyhow!("the attempt's process ended early ({status})"));
    };
    serde_json::from_slice::<Result<Attempt, String>>(&answer)?.map_err(anyhow::Error::msg)
}

/// The other side of `spawn`.
pub async fn work(letter: &Path) -> Result<()> {
    let mut signals = Signals::catch()?;
    let (parent, job): (i32, Job) = serde_json::from_slice(&std::fs::read(letter)?)?;
    // It holds the answer to the drill.
    std::fs::remove_file(letter)?;
    setpiece_core::process::allow_many_sockets();
    let is_orphan = || getppid().as_raw() != parent;
    let stop = async {
        while !is_orphan()
            && !tokio::time::timeout(Duration::from_millis(100), signals.next())
                .await
                .is_ok_and(|signal| !signal.is_typed)
        {}
    };
    let answer = job.run(stop).await;
    if is_orphan() {
        return Ok([job.scratch.as_path(), letter.parent().unwrap_or(letter)]
            .iter()
            .try_for_each(std::fs::remove_dir_all)?);
    }
    Ok(std::fs::write(
        letter.with_file_name("answer"),
        json::text(&answer),
    )?)
}
