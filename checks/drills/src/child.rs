//! The process that one attempt runs in, from both sides.
//!
//! The parent writes the job to a file and starts `setpiece drill attempt FILE`. The child writes
//! its answer beside that file. Each of the two cleans up if the other is killed.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getppid};
use setpiece_checks::error::describe;
use setpiece_checks::http::Actor;
use setpiece_checks::process_tree;
use setpiece_common::json;
use tempfile::TempDir;

use crate::attempt;
use crate::drill::{Drill, Kind};
use crate::job::{Job, Repairer};
use crate::plan::PlannedAttempt;
use crate::results::Attempt;
use crate::sandbox::{self, Access, SandboxPlan};
use crate::shortcut;

const ANSWER_FILE: &str = "answer";
const PARENT_POLL: Duration = Duration::from_millis(100);

/// The subcommands that the parent starts to remove instances' data. They may have to outlive it.
const CLEAN_UPS: [&str; 2] = ["watch", "sweep"];

/// The attempts' processes.
static CHILDREN: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// What the child writes: the attempt, or why it could not be set up.
type Answer = Result<Attempt, String>;

/// What is the same for all of a command's attempts.
pub struct Conditions {
    /// For one repair.
    pub time_limit: Duration,
    pub has_sandbox: bool,
    pub access: Access,
}

impl Conditions {
    /// A Compose drill never is, since whoever can reach Docker can leave any sandbox.
    pub fn is_sandboxed(&self, drill: &Drill) -> bool {
        self.has_sandbox && drill.kind() == Kind::Processes
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ChildError {
    #[error("the attempt's process ended early ({0})")]
    EndedEarly(ExitStatus),
    #[error("{0}")]
    NotSetUp(String),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

fn children() -> MutexGuard<'static, Vec<Pid>> {
    CHILDREN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Any other child was adopted from an attempt's process that was killed.
fn is_own_child(pid: Pid) -> bool {
    let is_running = |subcommand| process_tree::is_running_subcommand(pid, subcommand);
    children().contains(&pid) || CLEAN_UPS.into_iter().any(is_running)
}

/// Makes one attempt in a new process, and waits for it. Each time that `next_stop` returns, the
/// process is asked to clean up and end.
pub async fn spawn(
    planned: &PlannedAttempt<'_>,
    conditions: &Conditions,
    actor: Actor,
    mut next_stop: impl AsyncFnMut(),
) -> Result<Attempt, ChildError> {
    // If the child is killed, what it has started must come to this process to be ended.
    process_tree::adopt_orphans();
    let is_sandboxed = conditions.is_sandboxed(planned.drill);
    // A sandbox only mounts its disk there, and `nobody` may not get through the user's TMPDIR.
    let scratch = if is_sandboxed {
        TempDir::with_prefix_in("drill-", "/tmp")?
    } else {
        TempDir::with_prefix("drill-")?
    };
    let exchange = tempfile::tempdir()?;
    let job = Job {
        drill: planned.drill.copy.clone(),
        fault: planned.fault,
        repairer: planned.repairer.clone(),
        time_limit: conditions.time_limit,
        actor,
        access: conditions.access.clone(),
        sandbox: is_sandboxed.then(SandboxPlan::for_this_user),
        scratch: scratch.path().canonicalize()?,
    };
    let job_file = exchange.path().join("job");
    std::fs::write(&job_file, json::text(&(std::process::id(), &job)))?;

    let program = std::env::current_exe()?;
    let mut command = match &job.sandbox {
        Some(plan) => plan.command(&program).into(),
        None => tokio::process::Command::new(program),
    };
    command.args(["drill", "attempt"]).arg(&job_file);
    // Only a player needs the terminal.
    if !matches!(job.repairer, Repairer::Player) {
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .process_group(0);
    }
    let mut child = command.spawn()?;
    let pid = Pid::from_raw(child.id().expect("a new child has an id") as i32);
    children().push(pid);
    let status = loop {
        tokio::select! {
            status = child.wait() => break status?,
            () = next_stop() => {
                _ = kill(pid, Signal::SIGTERM);
            }
        }
    };

    let Ok(answer) = std::fs::read(job_file.with_file_name(ANSWER_FILE)) else {
        process_tree::kill_adopted(is_own_child);
        return Err(ChildError::EndedEarly(status));
    };
    let mut attempt = serde_json::from_slice::<Answer>(&answer)?.map_err(ChildError::NotSetUp)?;
    attempt.sandboxed = is_sandboxed;
    if let Repairer::Shortcut(taken) = &job.repairer {
        shortcut::judge(taken, &mut attempt);
    }
    Ok(attempt)
}

/// The other side of `spawn`. The attempt ends early at `stop`, or when the parent is gone.
pub async fn work(job_file: &Path, stop: impl Future<Output = ()>) -> Result<(), ChildError> {
    let (parent, job): (i32, Job) = serde_json::from_slice(&std::fs::read(job_file)?)?;
    // The file holds the answer to the drill, so the repairer must not find it.
    std::fs::remove_file(job_file)?;

    let is_orphan = || getppid().as_raw() != parent;
    let orphaned = async {
        while !is_orphan() {
            tokio::time::sleep(PARENT_POLL).await;
        }
    };
    let stop = async {
        tokio::select! {
            () = stop => {}
            () = orphaned => {}
        }
    };
    let result = attempt::run(&job, stop).await;

    if is_orphan() {
        match job.sandbox {
            Some(_) => sandbox::remove_disk(&job.scratch)?,
            None => std::fs::remove_dir_all(&job.scratch)?,
        }
        std::fs::remove_dir_all(job_file.parent().unwrap_or(job_file))?;
    } else {
        let answer: Answer = result.map_err(|error| describe(&error));
        std::fs::write(job_file.with_file_name(ANSWER_FILE), json::text(&answer))?;
    }
    Ok(())
}
