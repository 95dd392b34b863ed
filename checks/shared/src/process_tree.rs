//! This process's descendants, so that none of them outlives a check.
//!
//! On Linux this process adopts each one whose parent ends, so not even a daemon gets away.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, getpid};

/// Makes this process the parent of any descendant whose own parent ends.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_child_subreaper(true);
}

/// Each process that is not a zombie, with its parent.
#[cfg(target_os = "linux")]
fn parents() -> Vec<(i32, i32)> {
    let read = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let state = fields.next()?;
        if state == "Z" {
            return None;
        }
        let parent = fields.next()?.parse().ok()?;
        Some((pid, parent))
    };
    let Ok(entries) = std::fs::read_dir("/proc") else {
        return Vec::new();
    };
    entries.flatten().filter_map(read).collect()
}

#[cfg(not(target_os = "linux"))]
fn parents() -> Vec<(i32, i32)> {
    let listed = std::process::Command::new("ps")
        .args(["-A", "-o", "pid=,ppid=,state=,comm="])
        .output()
        .map(|output| output.stdout);
    let read = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [pid, parent, state, name, ..] if !state.starts_with('Z') && name != "ps" => {
            pid.parse().ok().zip(parent.parse().ok())
        }
        _ => None,
    };
    String::from_utf8_lossy(&listed.unwrap_or_default())
        .lines()
        .filter_map(read)
        .collect()
}

/// The children of a process, their children, and so on.
pub fn descendants(of: Pid) -> Vec<Pid> {
    let mut children = HashMap::<i32, Vec<i32>>::new();
    for (pid, parent) in parents() {
        children.entry(parent).or_default().push(pid);
    }
    let mut found = Vec::new();
    let mut unvisited = vec![of.as_raw()];
    while let Some(parent) = unvisited.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            found.push(Pid::from_raw(child));
            unvisited.push(child);
        }
    }
    found
}

/// The memory that these processes hold together. It needs Linux, and is 0 elsewhere.
pub fn resident_megabytes(processes: &[Pid]) -> u64 {
    let mut kilobytes = 0;
    for pid in processes {
        let status = std::fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
        for line in String::from_utf8_lossy(&status).lines() {
            if let Some(size) = line.strip_prefix("VmRSS:") {
                kilobytes += size.trim_end_matches("kB").trim().parse().unwrap_or(0);
            }
        }
    }
    kilobytes >> 10
}

/// Kills a child with all that it has started.
pub fn kill_tree(child: Pid) {
    for pid in descendants(child) {
        _ = kill(pid, Signal::SIGKILL);
    }
    _ = kill(child, Signal::SIGKILL);
}

/// Kills the children that were adopted, with all that they have started. `is_own` tells the others.
pub fn kill_adopted(is_own: impl Fn(Pid) -> bool) {
    // No other system lets a process adopt any.
    if !cfg!(target_os = "linux") {
        return;
    }
    for (pid, parent) in parents() {
        let pid = Pid::from_raw(pid);
        if parent == getpid().as_raw() && !is_own(pid) {
            kill_tree(pid);
        }
    }
}

/// Whether a process runs this same program, with this one argument. It needs Linux.
pub fn is_running_subcommand(pid: Pid, subcommand: &str) -> bool {
    let (Ok(program), Ok(line)) = (
        std::env::current_exe(),
        std::fs::read(format!("/proc/{pid}/cmdline")),
    ) else {
        return false;
    };
    String::from_utf8_lossy(&line) == format!("{}\0{subcommand}\0", program.display())
}

/// Kills and reaps every descendant. The caller must no longer be waiting for any child.
pub fn kill_all() {
    let started = Instant::now();
    loop {
        let left = descendants(getpid());
        for pid in &left {
            _ = kill(*pid, Signal::SIGKILL);
        }
        // A zombie still answers to its id, which PostgreSQL takes for a server that is running.
        while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok_and(|status| status.pid().is_some()) {
        }
        if left.is_empty() || started.elapsed() > Duration::from_secs(10) {
            return;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}
