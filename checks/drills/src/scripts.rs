//! Running a drill's own scripts and checks. They are on disk only while they run.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use tempfile::TempDir;
use tokio::process::Command;

use crate::drill::{Drill, Kind};
use crate::error::AttemptError;
use crate::guarded;
use crate::sandbox::Placement;
use crate::step::RecordedIds;
use crate::workspace::{Ended, SCRIPT_TIMEOUT, Workspace};

const VALUES_FILE: &str = "values";
const IDS_FOLDER: &str = "ids";

pub struct Scripts<'a> {
    drill: &'a Drill,
    workspace: &'a Workspace,
    /// The `name=value` lines that scripts have written to `$DRILL_VALUES`.
    pub values: RefCell<BTreeMap<String, String>>,
}

/// The folders of one run.
struct Folders {
    scripts: TempDir,
    /// For what the script is told, and what it tells.
    exchange: TempDir,
}

impl<'a> Scripts<'a> {
    pub fn new(drill: &'a Drill, workspace: &'a Workspace) -> Self {
        Self {
            drill,
            workspace,
            values: RefCell::default(),
        }
    }

    /// Runs a script in the system, as a repairer would be run. Gives its last lines of output.
    pub async fn run(&self, name: &str) -> Result<String, AttemptError> {
        self.run_script(name, false).await?.success(name)
    }

    /// Runs a script where a process that the repairer has left behind cannot see it.
    pub async fn run_apart(&self, name: &str) -> Result<String, AttemptError> {
        self.run_script(name, true).await?.success(name)
    }

    async fn run_script(&self, name: &str, is_apart: bool) -> Result<Ended, AttemptError> {
        let Some(script) = self.drill.copy.file(name) else {
            return Err(AttemptError::NoScript(name.into()));
        };
        let program = if script.starts_with(b"#!") {
            "env"
        } else {
            "sh"
        };
        if self.drill.kind() == Kind::Compose {
            return self.run_beside_compose_file(program, name).await;
        }
        let folders = self.lay_out(&BTreeMap::new(), &RecordedIds::new())?;
        let placement = Placement {
            is_apart,
            own_folders: &[folders.scripts.path(), folders.exchange.path()],
            start: None,
        };
        let mut command = self.workspace.placed_command(&placement, program);
        command.arg(
            self.workspace
                .path_inside(folders.scripts.path())
                .join(name),
        );
        self.finish(&mut command, &folders).await
    }

    /// Runs a `command` step. It starts among the drill's own files, and the drill's `bin/` is not
    /// on its path, so that it runs nothing that the repairer could have changed.
    pub async fn run_check(
        &self,
        line: &str,
        phase: &str,
        recorded: &RecordedIds,
    ) -> Result<Ended, AttemptError> {
        let folders = self.lay_out(&self.values.borrow(), recorded)?;
        let placement = Placement {
            is_apart: true,
            own_folders: &[folders.scripts.path(), folders.exchange.path()],
            start: Some(folders.scripts.path()),
        };
        let exchange = self.workspace.path_inside(folders.exchange.path());
        let mut command = self.workspace.placed_command(&placement, "sh");
        command
            .args(["-c", line])
            .env("PATH", self.workspace.path_variable(&[]))
            .env("DRILL_PHASE", phase)
            .env("DRILL_IDS", exchange.join(IDS_FOLDER));
        self.finish(&mut command, &folders).await
    }

    fn lay_out(
        &self,
        values: &BTreeMap<String, String>,
        recorded: &RecordedIds,
    ) -> Result<Folders, AttemptError> {
        let write = || -> io::Result<Folders> {
            let scripts = TempDir::with_prefix_in("scripts-", &self.workspace.private)?;
            self.drill.copy.all_files().write_to(scripts.path())?;

            let exchange = TempDir::with_prefix_in("exchange-", &self.workspace.private)?;
            let mut lines = String::new();
            for (name, value) in values {
                lines += &format!("{name}={value}\n");
            }
            std::fs::write(exchange.path().join(VALUES_FILE), lines)?;
            let ids_folder = exchange.path().join(IDS_FOLDER);
            std::fs::create_dir(&ids_folder)?;
            for (name, ids) in recorded {
                let lines: String = ids.iter().map(|id| id.clone() + "\n").collect();
                std::fs::write(ids_folder.join(name.replace('/', "_")), lines)?;
            }
            self.workspace.hand_over(scripts.path())?;
            self.workspace.hand_over(exchange.path())?;
            Ok(Folders { scripts, exchange })
        };
        write().map_err(AttemptError::cannot("write the drill's scripts"))
    }

    /// Runs the command, and keeps the values that it has written.
    async fn finish(
        &self,
        command: &mut Command,
        folders: &Folders,
    ) -> Result<Ended, AttemptError> {
        let exchange = folders.exchange.path();
        let inside = self.workspace.path_inside(exchange);
        command.env("DRILL_VALUES", inside.join(VALUES_FILE));
        let ended = self.workspace.run(command, SCRIPT_TIMEOUT).await?;

        let mut written = String::new();
        if let Ok(mut file) = guarded::read(exchange, Path::new(VALUES_FILE)) {
            _ = file.read_to_string(&mut written);
        }
        for (name, value) in written.lines().filter_map(|line| line.split_once('=')) {
            self.values.borrow_mut().insert(name.into(), value.into());
        }
        Ok(ended)
    }

    /// Compose drills expect their scripts in the drill's folder.
    async fn run_beside_compose_file(
        &self,
        program: &str,
        name: &str,
    ) -> Result<Ended, AttemptError> {
        let folder = &self.workspace.folder;
        let files = self.drill.copy.all_files();
        let added = files.without(|path| folder.join(path).exists());
        added
            .write_to(folder)
            .map_err(AttemptError::cannot("write the drill's scripts"))?;
        let mut command = self.workspace.command(program);
        // There is no verifier to give values to.
        command
            .arg(folder.join(name))
            .env("DRILL_VALUES", "/dev/null");
        let result = self.workspace.run(&mut command, SCRIPT_TIMEOUT).await;
        for path in added.0.keys() {
            _ = std::fs::remove_file(folder.join(path));
        }
        result
    }
}
