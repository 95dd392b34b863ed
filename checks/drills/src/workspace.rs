//! The scratch folder that a drill runs in, and the commands that run there.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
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
use crate::programs::{self, Exit};

/// For a drill's own scripts.
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(120);
/// Variables that start with these are the user's own Setpiece and PostgreSQL settings.
const USERS_SETTINGS: [&str; 3] = ["SETPIECE_", "AUTONOMA_", "PG"];

pub struct Workspace {
    /// All that the repairer is meant to see.
    pub folder: PathBuf,
    /// Beside it, for the drill's own use.
    pub private: PathBuf,
    pub env: BTreeMap<String, String>,
}

/// How a command ended, with the last lines that it printed.
pub struct Ended {
    pub exit: Exit,
    pub output: String,
}

impl Workspace {
    /// Lays the drill's visible files out in `scratch`, which is an empty folder.
    pub fn create(scratch: &Path, drill: &Drill) -> Result<Self, AttemptError> {
        // A drill's id tends to name its cause, but Compose names the project after the folder.
        let name = match drill.kind() {
            Kind::Compose => &drill.copy.id,
            _ => "system",
        };
        let folder = scratch.join("world").join(name);
        let private = scratch.join("private");

        let mut path = vec![private.join("bin"), folder.join("bin")];
        path.extend(programs::search_path());
        let path = std::env::join_paths(path).unwrap_or_default();
        let mut env = BTreeMap::new();
        for (name, value) in [
            ("PATH", Path::new(&path)),
            ("DRILL_DIR", &folder),
            ("DRILL_SOCKET", &private.join("control")),
        ] {
            env.insert(name.to_owned(), value.to_string_lossy().into_owned());
        }

        let workspace = Self {
            folder,
            private,
            env,
        };
        workspace
            .write_files(scratch, drill)
            .map_err(AttemptError::cannot("make the scratch folder"))?;
        Ok(workspace)
    }

    fn write_files(&self, scratch: &Path, drill: &Drill) -> io::Result<()> {
        // As root, PostgreSQL and nginx's workers run as another user, who has to get through.
        if nix::unistd::geteuid().is_root() {
            std::fs::set_permissions(scratch, PermissionsExt::from_mode(0o711))?;
        }
        let bin = self.private.join("bin");
        std::fs::create_dir_all(&self.folder)?;
        std::fs::create_dir_all(&bin)?;
        std::fs::set_permissions(&self.private, PermissionsExt::from_mode(0o700))?;
        drill.copy.shared.write_to(&self.folder)?;
        drill.visible_files().write_to(&self.folder)?;

        let program = shell_quoted(&std::env::current_exe()?.to_string_lossy());
        for name in ["service", "hint", "page"] {
            let script = format!("#!/bin/sh\nexec {program} drill control -- {name} \"$@\"\n");
            Files::single(name, script.as_bytes()).write_to(&bin)?;
        }
        Ok(())
    }

    /// The user's own settings are left out, so that nothing in a drill reaches the real thing.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if USERS_SETTINGS.iter().any(|start| text.starts_with(start)) {
                command.env_remove(&name);
            }
        }
        command
            .envs(&self.env)
            .env("SETPIECE_HOME", self.folder.join("data/home"))
            .current_dir(&self.folder)
            .stdin(Stdio::null());
        command
    }

    pub fn shell(&self, line: &str) -> Command {
        let mut command = self.command("sh");
        command.args(["-c", line]);
        command
    }

    /// Where the drill's scripts write `name=value` lines for the verifier's tokens.
    pub fn values_file(&self) -> PathBuf {
        self.private.join("values")
    }

    /// Runs one of the drill's scripts, which is on disk only for that long.
    pub async fn run_script(&self, drill: &Drill, name: &str) -> Result<(), AttemptError> {
        let Some(script) = drill.copy.files.get(name) else {
            return Err(AttemptError::NoScript(name.into()));
        };
        let temporary =
            tempfile::tempdir_in(&self.private).map_err(AttemptError::cannot("make a folder"))?;
        // Compose drills expect their scripts beside the Compose file.
        let folder = match drill.kind() {
            Kind::Compose => &self.folder,
            _ => temporary.path(),
        };
        let added = drill.copy.files.without(|path| folder.join(path).exists());
        added
            .write_to(folder)
            .map_err(AttemptError::cannot("write the drill's scripts"))?;

        let has_interpreter = script.starts_with(b"#!");
        let mut command = self.command(if has_interpreter { "env" } else { "sh" });
        command
            .arg(folder.join(name))
            .env("DRILL_VALUES", self.values_file());
        let result = self.run_to_success(&mut command, name).await;
        for path in added.0.keys() {
            _ = std::fs::remove_file(folder.join(path));
        }
        result
    }

    /// Fails unless the command exits with 0 in time. `name` is what the error calls it.
    pub async fn run_to_success(
        &self,
        command: &mut Command,
        name: &str,
    ) -> Result<(), AttemptError> {
        let Ended { exit, output } = self.run(command, SCRIPT_TIMEOUT).await?;
        let name = name.to_owned();
        match exit {
            Exit::Code(0) => Ok(()),
            Exit::Code(code) => Err(AttemptError::CommandFailed { name, code, output }),
            Exit::TimedOut => Err(AttemptError::CommandTimedOut {
                name,
                limit: SCRIPT_TIMEOUT,
                output,
            }),
        }
    }

    pub async fn run(&self, command: &mut Command, limit: Duration) -> Result<Ended, AttemptError> {
        // The output goes to a file, since anything that it leaves running would hold a pipe open.
        let log = tempfile::NamedTempFile::new_in(&self.private)
            .map_err(AttemptError::cannot("make a log"))?;
        let handle = || {
            log.as_file()
                .try_clone()
                .map_err(AttemptError::cannot("make a log"))
        };
        command.stdout(handle()?).stderr(handle()?);
        let exit = programs::run(command, limit).await?;
        Ok(Ended {
            exit,
            output: tail(log.path(), 10),
        })
    }
}
