//! Finding the programs that a drill needs, and running one with a time limit.

use std::path::PathBuf;
use std::time::Duration;

use nix::unistd::Pid;
use setpiece_checks::process_tree;
use tokio::process::Command;

use crate::error::AttemptError;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    /// A command that a signal ended has the code 128.
    Code(i32),
    TimedOut,
}

/// This program's own folder, then the usual path, and then where Debian keeps servers.
pub fn search_path() -> Vec<PathBuf> {
    let mut folders = Vec::new();
    if let Ok(program) = std::env::current_exe()
        && let Some(own) = program.parent()
    {
        folders.push(own.to_owned());
    }
    folders.extend(std::env::split_paths(
        &std::env::var_os("PATH").unwrap_or_default(),
    ));
    if let Ok(versions) = std::fs::read_dir("/usr/lib/postgresql") {
        let mut postgres: Vec<_> = versions.flatten().map(|it| it.path().join("bin")).collect();
        postgres.sort();
        folders.extend(postgres.into_iter().rev());
    }
    folders.push("/usr/sbin".into());
    folders
}

pub fn find(program: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    let mut paths = folders.iter().map(|folder| folder.join(program));
    paths.find(|path| path.is_file())
}

/// Fails unless each of the programs is installed.
pub fn require<'a>(programs: impl IntoIterator<Item = &'a str>) -> Result<(), AttemptError> {
    let path = search_path();
    let mut missing = Vec::new();
    for program in programs {
        if find(program, &path).is_none() {
            missing.push(program.to_owned());
        }
    }
    if missing.is_empty() {
        Ok(())
    } else {
        Err(AttemptError::NotInstalled(missing))
    }
}

/// Runs a command. If it runs out of time, it is killed with all that it has started.
pub async fn run(command: &mut Command, limit: Duration) -> Result<Exit, AttemptError> {
    let mut child = command.spawn().map_err(|source| AttemptError::Spawn {
        program: command.as_std().get_program().display().to_string(),
        source,
    })?;
    if let Ok(status) = tokio::time::timeout(limit, child.wait()).await {
        let status = status.map_err(AttemptError::cannot("wait for a command"))?;
        return Ok(Exit::Code(status.code().unwrap_or(128)));
    }
    if let Some(pid) = child.id() {
        process_tree::kill_tree(Pid::from_raw(pid as i32));
    }
    _ = child.wait().await;
    Ok(Exit::TimedOut)
}
