//! Ending a service's processes: when it is stopped, and when it uses too much memory.

use std::io::Write;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid};
use setpiece_checks::process_tree;
use tokio::process::Child;

use crate::logs;
use crate::manifest::Service;
use crate::workspace::Workspace;

const STOP_TIMEOUT: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(25);

/// Asks it to end, and kills what is left of it after a while.
pub async fn stop(workspace: &Workspace, mut child: Child) {
    let Some(pid) = child.id().map(|pid| Pid::from_raw(pid as i32)) else {
        return;
    };
    let processes = processes_of(workspace, pid);
    // The shell that runs its command may not pass the signal on, so its whole group gets it.
    if let Some(leader) = processes.first() {
        _ = kill(Pid::from_raw(-leader.as_raw()), Signal::SIGTERM);
    }
    let still_running = || {
        let mut left = process_tree::descendants(getpid());
        left.retain(|it| processes.contains(it));
        left
    };
    let has_ended = async {
        _ = child.wait().await;
        while !still_running().is_empty() {
            tokio::time::sleep(POLL).await;
        }
    };
    if tokio::time::timeout(STOP_TIMEOUT, has_ended).await.is_err() {
        for left in still_running() {
            process_tree::kill_tree(left);
        }
        if child.id().is_some() {
            send_to_all(&processes_of(workspace, pid), Signal::SIGKILL);
        }
        _ = child.wait().await;
    }
}

/// A cgroup would need rights on the machine, so the caller polls instead.
pub fn enforce_memory_limit(workspace: &Workspace, service: &Service, child: &Child) {
    let (Some(limit), Some(pid)) = (service.memory_limit_mb, child.id()) else {
        return;
    };
    let processes = processes_of(workspace, Pid::from_raw(pid as i32));
    let used = process_tree::resident_megabytes(&processes);
    if used > u64::from(limit.get()) {
        send_to_all(&processes, Signal::SIGKILL);
        if let Ok(mut log) = logs::open(workspace, service) {
            _ = writeln!(
                log,
                "Killed: it used {used} MB, and its limit is {limit} MB"
            );
        }
    }
}

/// In a sandbox the child is bubblewrap, which must stay to reap the service.
fn processes_of(workspace: &Workspace, child: Pid) -> Vec<Pid> {
    let mut processes = process_tree::descendants(child);
    if workspace.sandbox.is_none() {
        processes.insert(0, child);
    }
    processes
}

fn send_to_all(processes: &[Pid], signal: Signal) {
    for pid in processes {
        _ = kill(*pid, signal);
    }
}
