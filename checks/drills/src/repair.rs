//! Handing the broken system to whoever repairs it.

use std::io::{self, IsTerminal, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::process::Command;
use tokio::sync::oneshot;

use crate::error::AttemptError;
use crate::job::{Job, Repairer};
use crate::meta::Fault;
use crate::programs::{self, Exit};
use crate::system::System;
use crate::terminal::Terminal;
use crate::transcript::Transcript;

const HELP: &str = "Commands: service status, service logs|start|stop|restart NAME, hint, page, check. Leave the shell to have your repair verified.";
/// How long the last output may take. A process that is left running keeps it open for ever.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

pub struct Repair<'a> {
    pub job: &'a Job,
    pub system: &'a System<'a>,
    pub fault: &'a Fault,
    pub transcript: &'a Transcript,
}

impl Repair<'_> {
    /// Waits until the repairer is done, or has run out of time.
    pub async fn run(&self) -> Result<Exit, AttemptError> {
        let sandbox = self.system.workspace.sandbox.as_ref();
        let _allowed_hosts = sandbox
            .map(|sandbox| sandbox.forwarder.open())
            .transpose()
            .map_err(AttemptError::cannot("open the way to an allowed host"))?;
        match &self.job.repairer {
            Repairer::Oracle => self.run_script(&self.fault.solve).await,
            Repairer::Shortcut(shortcut) => self.run_script(&shortcut.script).await,
            Repairer::Command(line) => self.run_command(line).await,
            Repairer::Player => self.open_shell().await,
        }
    }

    async fn run_script(&self, name: &str) -> Result<Exit, AttemptError> {
        let output = self.system.scripts.run(name).await?;
        self.transcript.add(output.as_bytes());
        Ok(Exit::Code(0))
    }

    /// With the variables that the user has allowed.
    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = self.system.workspace.command(program);
        for name in &self.job.access.variables {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        command
    }

    async fn run_command(&self, line: &str) -> Result<Exit, AttemptError> {
        let workspace = self.system.workspace;
        let mut command = self.command("sh");
        command.args(["-c", line]);
        // A program from the user's own path is there alone, without the rest of its folder.
        if let Some(sandbox) = &workspace.sandbox
            && let Some(folder) = sandbox.repair_file.as_deref().and_then(Path::parent)
        {
            let path = format!("{}:{}", workspace.env["PATH"], folder.display());
            command.env("PATH", path);
        }
        let output_ended = self
            .give_briefing(&mut command)
            .and_then(|()| self.record_output(&mut command, io::sink()))
            .map_err(AttemptError::cannot("start the repair"))?;

        let exit = self.wait(command, output_ended).await?;
        // These are a shell's codes for a program that it cannot run, and for one that it cannot find.
        if let Exit::Code(126 | 127) = exit {
            let text = self.transcript.text();
            let output = text.lines().last().unwrap_or_default().to_owned();
            return Err(AttemptError::RepairNotRun { output });
        }
        Ok(exit)
    }

    fn give_briefing(&self, command: &mut Command) -> io::Result<()> {
        let workspace = self.system.workspace;
        let briefing = workspace.tools.join("briefing");
        std::fs::write(&briefing, self.system.drill.briefing())?;
        let inside = workspace.path_inside(&workspace.tools).join("briefing");
        command.env("DRILL_BRIEFING", inside);
        command.stdin(std::fs::File::open(&briefing)?);
        Ok(())
    }

    /// It is a pipe, since the repairer could rewrite a file.
    fn record_output(
        &self,
        command: &mut Command,
        shown: impl Write + Send + 'static,
    ) -> io::Result<oneshot::Receiver<()>> {
        let (reader, writer) = io::pipe()?;
        self.system.workspace.hand_over_open(&writer)?;
        command.stdout(writer.try_clone()?).stderr(writer);
        Ok(self.transcript.record(reader, shown))
    }

    async fn wait(
        &self,
        mut command: Command,
        output_ended: oneshot::Receiver<()>,
    ) -> Result<Exit, AttemptError> {
        let exit = programs::run(&mut command, self.job.time_limit).await?;
        // The command holds its own copy of where the output goes.
        drop(command);
        _ = tokio::time::timeout(LAST_OUTPUT, output_ended).await;
        Ok(exit)
    }

    async fn open_shell(&self) -> Result<Exit, AttemptError> {
        // A pack's text must not be able to send commands to the terminal.
        let briefing = self.system.drill.briefing();
        let briefing = briefing.replace(|c: char| c.is_control() && c != '\n', " ");
        let time = humantime::format_duration(self.job.time_limit);
        println!("\n{briefing}\n\n{HELP}\nYou have {time}.\n");

        let cannot_open = AttemptError::cannot("open a shell");
        if !io::stdin().is_terminal() {
            let (shell, output_ended) = self.shell_on_pipes().map_err(cannot_open)?;
            return self.wait(shell, output_ended).await;
        }
        let open = || -> io::Result<_> {
            let (terminal, inner) = Terminal::open()?;
            let output = terminal.outer.try_clone()?;
            let output_ended = self.transcript.record(output, io::stdout());
            Ok((self.shell_on_terminal(inner)?, terminal, output_ended))
        };
        let (shell, terminal, output_ended) = open().map_err(cannot_open)?;
        tokio::select! {
            exit = self.wait(shell, output_ended) => exit,
            never = terminal.follow_size() => never,
        }
    }

    fn shell_on_pipes(&self) -> io::Result<(Command, oneshot::Receiver<()>)> {
        let mut shell = self.command(self.shell_program());
        let (reader, writer) = io::pipe()?;
        shell.stdin(reader);
        drop(self.transcript.record(io::stdin(), writer));
        let output_ended = self.record_output(&mut shell, io::stdout())?;
        Ok((shell, output_ended))
    }

    fn shell_on_terminal(&self, terminal: OwnedFd) -> io::Result<Command> {
        let workspace = self.system.workspace;
        workspace.hand_over_open(&terminal)?;
        let mut shell = self.command(workspace.own_program()?);
        shell.args(["drill", "shell"]).arg(self.shell_program());
        shell.env("PS1", "drill$ ");
        shell.envs(std::env::var_os("TERM").map(|kind| ("TERM", kind)));
        shell.stdin(terminal.try_clone()?);
        shell.stdout(terminal.try_clone()?).stderr(terminal);
        Ok(shell)
    }

    /// The user's own, if it is there.
    fn shell_program(&self) -> PathBuf {
        let sandbox = self.system.workspace.sandbox.as_ref();
        match std::env::var_os("SHELL").map(PathBuf::from) {
            Some(shell) if sandbox.is_none_or(|it| it.view.shows(&shell)) => shell,
            _ => "sh".into(),
        }
    }
}
