//! The scratch folder that a drill runs in, and the commands that run there.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use setpiece_checks::files::tail;
use setpiece_common::text::shell_quoted;
use tokio::process::Command;

use crate::drill::{Drill, Kind};
use crate::error::AttemptError;
use crate::files::Files;
use crate::job::{Job, Repairer};
use crate::programs::{self, Exit};
use crate::sandbox::{self, Placement, Sandbox};

/// For a drill's own scripts.
pub const SCRIPT_TIMEOUT: Duration = Duration::from_secs(120);
/// Variables that start with these are the user's own Setpiece and PostgreSQL settings.
const USERS_SETTINGS: [&str; 3] = ["SETPIECE_", "AUTONOMA_", "PG"];

pub struct Workspace {
    /// The broken system's files.
    pub folder: PathBuf,
    /// Beside it, for the attempt's own use.
    pub private: PathBuf,
    /// What the repairer may read but not change: the commands, their socket and the briefing.
    pub tools: PathBuf,
    pub env: BTreeMap<String, String>,
    pub sandbox: Option<Sandbox>,
}

/// How a command ended, with the last lines that it printed.
pub struct Ended {
    pub exit: Exit,
    pub output: String,
}

impl Ended {
    /// Gives the output if the command exited with 0. `name` is what the error calls it.
    pub fn success(self, name: &str) -> Result<String, AttemptError> {
        let (name, output) = (name.to_owned(), self.output);
        match self.exit {
            Exit::Code(0) => Ok(output),
            Exit::Code(code) => Err(AttemptError::CommandFailed { name, code, output }),
            Exit::TimedOut => Err(AttemptError::CommandTimedOut {
                name,
                limit: SCRIPT_TIMEOUT,
                output,
            }),
        }
    }
}

impl Workspace {
    /// Lays the drill's visible files out in the job's scratch folder.
    pub fn create(job: &Job, drill: &Drill) -> io::Result<Self> {
        if let Some(plan) = &job.sandbox {
            plan.make_disk(&job.scratch)?;
        } else if nix::unistd::geteuid().is_root() {
            // PostgreSQL and nginx's workers then run as another user, who has to get through.
            std::fs::set_permissions(&job.scratch, PermissionsExt::from_mode(0o711))?;
        }
        // A drill's id tends to name its cause, but Compose names the project after the folder.
        let name = match drill.kind() {
            Kind::Compose => &drill.copy.id,
            _ => "system",
        };
        let mut workspace = Self {
            folder: job.scratch.join("world").join(name),
            private: job.scratch.join("private"),
            tools: job.scratch.join("private/drill"),
            env: BTreeMap::new(),
            sandbox: None,
        };
        std::fs::create_dir_all(&workspace.folder)?;
        std::fs::create_dir_all(workspace.tools.join("bin"))?;
        if let (Some(plan), Some(manifest)) = (&job.sandbox, &drill.manifest) {
            let (folder, tools) = (&workspace.folder, &workspace.tools);
            let line = job.repairer.command_line();
            let sandbox = Sandbox::prepare(plan, &job.access, manifest, line, folder, tools)?;
            workspace.sandbox = Some(sandbox);
        } else {
            std::fs::set_permissions(&workspace.private, PermissionsExt::from_mode(0o700))?;
        }

        drill.copy.shared.write_to(&workspace.folder)?;
        drill.visible_files().write_to(&workspace.folder)?;
        workspace.write_commands(job)?;
        workspace.set_variables();
        Ok(workspace)
    }

    fn write_commands(&self, job: &Job) -> io::Result<()> {
        let mut names = vec!["service", "hint", "page"];
        // A drill may have a command of this name itself.
        if matches!(job.repairer, Repairer::Player) && !self.folder.join("bin/check").exists() {
            names.push("check");
        }
        let program = shell_quoted(&self.own_program()?.to_string_lossy());
        for name in names {
            let script = format!("#!/bin/sh\nexec {program} drill control -- {name} \"$@\"\n");
            Files::single(name, script.as_bytes()).write_to(&self.tools.join("bin"))?;
        }
        Ok(())
    }

    fn set_variables(&mut self) {
        let folder = self.folder_inside();
        let tools = self.path_inside(&self.tools);
        let path = self.path_variable(&[folder.join("bin")]);
        for (name, value) in [
            ("PATH", Path::new(&path)),
            ("DRILL_DIR", &folder),
            ("DRILL_SOCKET", &tools.join("control")),
            ("SETPIECE_HOME", &folder.join("data/home")),
            // Python's caches would count as changes to a protected folder.
            ("PYTHONDONTWRITEBYTECODE", Path::new("1")),
        ] {
            self.env
                .insert(name.to_owned(), value.to_string_lossy().into_owned());
        }
    }

    /// The drill's commands, then `folders`, and then the machine's programs.
    pub fn path_variable(&self, folders: &[PathBuf]) -> String {
        let mut path = vec![self.path_inside(&self.tools).join("bin")];
        path.extend_from_slice(folders);
        path.extend(match &self.sandbox {
            Some(sandbox) => sandbox.view.search_path(),
            None => programs::search_path(),
        });
        let joined = std::env::join_paths(path).unwrap_or_default();
        joined.to_string_lossy().into_owned()
    }

    fn folder_inside(&self) -> PathBuf {
        match self.sandbox {
            Some(_) => sandbox::FOLDER.into(),
            None => self.folder.clone(),
        }
    }

    /// Where a command finds the tools, or one of its own folders.
    pub fn path_inside(&self, folder: &Path) -> PathBuf {
        match self.sandbox {
            Some(_) => Sandbox::path_inside(folder),
            None => folder.into(),
        }
    }

    /// Where a command finds this program.
    pub fn own_program(&self) -> io::Result<PathBuf> {
        match self.sandbox {
            Some(_) => Ok(self.path_inside(&self.tools).join("bin/setpiece")),
            None => std::env::current_exe(),
        }
    }

    /// Lets the drill's commands change what this process has written. See `Sandbox::hand_over`.
    pub fn hand_over(&self, path: &Path) -> io::Result<()> {
        self.sandbox
            .as_ref()
            .map_or(Ok(()), |it| it.hand_over(path))
    }

    pub fn hand_over_open(&self, file: impl AsFd) -> io::Result<()> {
        let sandbox = self.sandbox.as_ref();
        sandbox.map_or(Ok(()), |it| it.hand_over_open(file))
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        self.placed_command(&Placement::default(), program)
    }

    pub fn placed_command(&self, placement: &Placement, program: impl AsRef<OsStr>) -> Command {
        let mut command = match &self.sandbox {
            Some(sandbox) => sandbox.command(placement, program.as_ref()).into(),
            None => {
                let mut command = without_users_settings(program.as_ref());
                command.current_dir(placement.start.unwrap_or(&self.folder));
                command
            }
        };
        command.envs(&self.env).stdin(Stdio::null());
        command
    }

    pub fn shell(&self, line: &str) -> Command {
        let mut command = self.command("sh");
        command.args(["-c", line]);
        command
    }

    /// Fails unless the command exits with 0 in time. `name` is what the error calls it.
    pub async fn run_to_success(
        &self,
        command: &mut Command,
        name: &str,
    ) -> Result<(), AttemptError> {
        self.run(command, SCRIPT_TIMEOUT).await?.success(name)?;
        Ok(())
    }

    pub async fn run(&self, command: &mut Command, limit: Duration) -> Result<Ended, AttemptError> {
        let log = self
            .send_output_to_file(command)
            .map_err(AttemptError::cannot("make a log"))?;
        let exit = programs::run(command, limit).await?;
        Ok(Ended {
            exit,
            output: tail(log.path(), 10),
        })
    }

    /// It is a file, since anything that the command leaves running would hold a pipe open.
    fn send_output_to_file(&self, command: &mut Command) -> io::Result<tempfile::NamedTempFile> {
        let log = tempfile::NamedTempFile::new_in(&self.private)?;
        self.hand_over_open(&log)?;
        command.stdout(log.as_file().try_clone()?);
        command.stderr(log.as_file().try_clone()?);
        Ok(log)
    }
}

/// They are left out so that nothing in a drill reaches the real thing.
fn without_users_settings(program: &OsStr) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if USERS_SETTINGS.iter().any(|start| text.starts_with(start)) {
            command.env_remove(&name);
        }
    }
    command
}
