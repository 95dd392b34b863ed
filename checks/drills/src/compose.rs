//! Drills that run in containers, through Docker Compose.

use std::time::Duration;

use crate::drill::DrillCopy;
use crate::error::AttemptError;
use crate::files::Files;
use crate::meta::BreakStep;
use crate::programs::{self, Exit};
use crate::workspace::{Ended, Workspace};

/// Images may have to be pulled and built.
const START_TIMEOUT: Duration = Duration::from_secs(900);

async fn compose(workspace: &Workspace, words: &[&str]) -> Result<(), AttemptError> {
    let mut command = workspace.command("docker");
    command.arg("compose").args(words);
    workspace
        .run_to_success(&mut command, "docker compose")
        .await
}

pub async fn require_engine(workspace: &Workspace) -> Result<(), AttemptError> {
    programs::require(["docker"])?;
    let mut command = workspace.command("docker");
    command.arg("info");
    let answered = workspace.run_to_success(&mut command, "docker info").await;
    answered.map_err(|cause| AttemptError::NoDockerEngine(Box::new(cause)))
}

pub async fn up(workspace: &Workspace) -> Result<(), AttemptError> {
    let mut command = workspace.command("docker");
    command.args(["compose", "up", "--detach", "--build"]);
    let Ended { exit, output } = workspace.run(&mut command, START_TIMEOUT).await?;
    if exit != Exit::Code(0) {
        return Err(AttemptError::ComposeUp { output });
    }
    Ok(())
}

pub async fn down(workspace: &Workspace) -> Result<(), AttemptError> {
    let words = ["down", "--volumes", "--remove-orphans", "--timeout", "2"];
    compose(workspace, &words).await
}

pub async fn run_break_step(
    workspace: &Workspace,
    copy: &DrillCopy,
    step: &BreakStep,
) -> Result<(), AttemptError> {
    match step {
        BreakStep::Cp { service, src, dest } => {
            let content = copy.file(src).unwrap_or_default();
            Files::single("copied", content)
                .write_to(&workspace.private)
                .map_err(AttemptError::cannot("write a file"))?;
            let from = workspace.private.join("copied");
            let to = format!("{service}:{dest}");
            compose(workspace, &["cp", "--", &from.to_string_lossy(), &to]).await
        }
        BreakStep::Exec { service, cmd } => {
            let command = cmd.words();
            let mut words = vec!["exec", "-T", "--", service];
            words.extend(command.iter().map(String::as_str));
            compose(workspace, &words).await
        }
        BreakStep::Restart { service } => compose(workspace, &["restart", "--", service]).await,
    }
}
