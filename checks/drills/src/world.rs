//! The scratch folder that a drill runs in, and the commands that run there.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use nix::unistd::Pid;
use tokio::process::Command;

use super::DrillCopy;
use super::pack::Files;
use setpiece_checks::files::tail;
use setpiece_checks::process_tree;

/// For a drill's own scripts.
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(120);

/// Why an attempt cannot go on.
pub type Result<T> = std::result::Result<T, String>;

pub struct World {
    /// All that the repairer is meant to see.
    pub folder: PathBuf,
    /// Beside it, for the drill's own use.
    pub private: PathBuf,
    pub env: BTreeMap<String, String>,
}

pub fn failed(what: &str) -> impl FnOnce(io::Error) -> String {
    move |error| format!("cannot {what}: {error}")
}

/// The usual path, after this program's own folder, and then where Debian keeps servers.
pub fn search_path() -> Vec<PathBuf> {
    let own = std::env::current_exe()
        .ok()
        .and_then(|program| Some(program.parent()?.to_owned()));
    let mut postgres: Vec<_> = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|version| version.path().join("bin"))
        .collect();
    postgres.sort_by(|a, b| b.cmp(a));
    own.into_iter()
        .chain(std::env::split_paths(
            &std::env::var_os("PATH").unwrap_or_default(),
        ))
        .chain(postgres)
        .chain(["/usr/sbin".into()])
        .collect()
}

pub fn require<'a>(programs: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let path = search_path();
    let missing: Vec<_> = programs
        .into_iter()
        .filter(|program| !path.iter().any(|folder| folder.join(program).is_file()))
        .collect();
    if missing.is_empty() {
        Ok(())
    } else {
        Err(format!(
            "this drill needs `{}`, which is not installed",
            missing.join("`, `")
        ))
    }
}

impl World {
    /// `scratch` is an empty folder, and `name` is given to the one that the repairer works in.
    pub fn make(scratch: &Path, name: &str, files: &[&Files]) -> Result<Self> {
        let (folder, private) = (scratch.join("world").join(name), scratch.join("private"));
        let make = || {
            // As root, PostgreSQL and nginx's workers run as another user, who has to get through.
            if nix::unistd::geteuid().is_root() {
                std::fs::set_permissions(scratch, PermissionsExt::from_mode(0o711))?;
            }
            [&folder, &private.join("bin")]
                .into_iter()
                .try_for_each(std::fs::create_dir_all)?;
            std::fs::set_permissions(&private, PermissionsExt::from_mode(0o700))?;
            files.iter().try_for_each(|files| files.write_to(&folder))?;
            let program =
                setpiece_common::text::shell_quoted(&std::env::current_exe()?.to_string_lossy());
            let helper = |name: &str| {
                (
                    name.to_owned(),
                    format!("#!/bin/sh\nexec {program} drill control -- {name} \"$@\"\n")
                        .into_bytes(),
                )
            };
            Files(["service", "hint", "page"].map(helper).into()).write_to(&private.join("bin"))
        };
        make().map_err(failed("make the scratch folder"))?;

        let path = std::env::join_paths(
            [private.join("bin"), folder.join("bin")]
                .into_iter()
                .chain(search_path()),
        )
        .unwrap_or_default();
        let variables = [
            ("PATH", Path::new(&path)),
            ("DRILL_DIR", &folder),
            ("DRILL_SOCKET", &private.join("control")),
        ];
        Ok(Self {
            env: variables
                .map(|(name, value)| (name.into(), value.to_string_lossy().into_owned()))
                .into(),
            folder,
            private,
        })
    }

    /// The user's own Setpiece and PostgreSQL settings are left out, so that nothing in a drill reaches the real thing.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let is_theirs = |name: &str| {
            ["SETPIECE_", "AUTONOMA_", "PG"]
                .iter()
                .any(|prefix| name.starts_with(prefix))
        };
        std::env::vars_os()
            .filter(|(name, _)| is_theirs(&name.to_string_lossy()))
            .for_each(|(name, _)| _ = command.env_remove(name));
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

    /// Runs one of the drill's scripts, which is on disk only for that long.
    pub async fn script(&self, copy: &DrillCopy, name: &str, in_drill_folder: bool) -> Result<()> {
        copy.files
            .get(name)
            .ok_or_else(|| format!("the drill has no `{name}`"))?;
        let temporary = tempfile::tempdir_in(&self.private).map_err(failed("make a folder"))?;
        // Compose drills expect their scripts beside the Compose file.
        let folder = if in_drill_folder {
            &self.folder
        } else {
            temporary.path()
        };
        let added = Files(
            copy.files
                .0
                .iter()
                .filter(|(name, _)| !folder.join(name).exists())
                .map(|(name, bytes)| (name.clone(), bytes.clone()))
                .collect(),
        );
        added
            .write_to(folder)
            .map_err(failed("write the drill's scripts"))?;
        let has_interpreter = copy
            .files
            .get(name)
            .is_some_and(|script| script.starts_with(b"#!"));
        let mut command = self.command(if has_interpreter { "env" } else { "sh" });
        let result = self
            .finish(
                command
                    .arg(folder.join(name))
                    .env("DRILL_VALUES", self.private.join("values")),
                name,
            )
            .await;
        added
            .0
            .keys()
            .for_each(|name| _ = std::fs::remove_file(folder.join(name)));
        result
    }

    /// An error has the end of what it printed.
    pub async fn finish(&self, command: &mut Command, name: &str) -> Result<()> {
        match self.run(command, SCRIPT_TIMEOUT).await? {
            (Some(0), _) => Ok(()),
            (Some(code), output) => Err(format!("`{name}` exited with {code}: {output}")),
            (None, output) => Err(format!(
                "`{name}` did not end within {} s: {output}",
                SCRIPT_TIMEOUT.as_secs()
            )),
        }
    }

    /// Gives its exit code, unless it ran out of time, and the end of its output.
    pub async fn run(
        &self,
        command: &mut Command,
        limit: Duration,
    ) -> Result<(Option<i32>, String)> {
        // A file and not a pipe, which anything that it leaves running would hold open.
        let log = tempfile::NamedTempFile::new_in(&self.private).map_err(failed("make a log"))?;
        let handle = || log.as_file().try_clone().map_err(failed("make a log"));
        let code = wait(command.stdout(handle()?).stderr(handle()?), limit).await?;
        Ok((code, tail(log.path(), 10)))
    }
}

pub async fn wait(command: &mut Command, limit: Duration) -> Result<Option<i32>> {
    let mut child = command.spawn().map_err(|error| {
        format!(
            "cannot run {}: {error}",
            command.as_std().get_program().display()
        )
    })?;
    match tokio::time::timeout(limit, child.wait()).await {
        Ok(status) => Ok(Some(
            status
                .map_err(failed("wait for a command"))?
                .code()
                .unwrap_or(128),
        )),
        Err(_) => {
            child
                .id()
                .into_iter()
                .for_each(|pid| process_tree::kill_tree(Pid::from_raw(pid as i32)));
            _ = child.wait().await;
            Ok(None)
        }
    }
}
