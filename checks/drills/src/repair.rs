//! Handing the broken system to whoever repairs it.

use std::process::Stdio;
use std::time::Duration;

use crate::drill::Drill;
use crate::error::AttemptError;
use crate::job::{Job, Repairer};
use crate::meta::Fault;
use crate::programs::{self, Exit};
use crate::workspace::{Ended, Workspace};

const HELP: &str = "Commands: service status, service logs|start|stop|restart NAME, hint, page. Leave the shell to have your repair verified.";

/// Waits until the repairer is done, or has run out of time.
pub async fn repair(
    job: &Job,
    drill: &Drill,
    fault: &Fault,
    workspace: &Workspace,
) -> Result<Exit, AttemptError> {
    match &job.repairer {
        Repairer::Oracle => {
            workspace.run_script(drill, &fault.solve).await?;
            Ok(Exit::Code(0))
        }
        Repairer::Command(line) => run_command(line, drill, workspace, job.time_limit).await,
        Repairer::Player => open_shell(drill, workspace, job.time_limit).await,
    }
}

async fn run_command(
    line: &str,
    drill: &Drill,
    workspace: &Workspace,
    limit: Duration,
) -> Result<Exit, AttemptError> {
    let briefing = workspace.private.join("briefing");
    let input = std::fs::write(&briefing, drill.briefing())
        .and_then(|()| std::fs::File::open(&briefing))
        .map_err(AttemptError::cannot("write the briefing"))?;
    let mut command = workspace.shell(line);
    command.stdin(input).env("DRILL_BRIEFING", &briefing);
    let Ended { exit, output } = workspace.run(&mut command, limit).await?;
    // These are a shell's codes for a program that it cannot run, and for one that it cannot find.
    if let Exit::Code(126 | 127) = exit {
        return Err(AttemptError::RepairNotRun { output });
    }
    Ok(exit)
}

async fn open_shell(
    drill: &Drill,
    workspace: &Workspace,
    limit: Duration,
) -> Result<Exit, AttemptError> {
    // A pack's text must not be able to send commands to the terminal.
    let briefing = drill
        .briefing()
        .replace(|c: char| c.is_control() && c != '\n', " ");
    let time = humantime::format_duration(limit);
    println!("\n{briefing}\n\n{HELP}\nYou have {time}.\n");
    let mut shell = workspace.command(std::env::var_os("SHELL").unwrap_or("sh".into()));
    programs::run(shell.stdin(Stdio::inherit()), limit).await
}
