//! The options that every command takes, and the connection to the API that they lead to.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::Result;
use setpiece_client::{Backlog, Client, EmbeddedService};
use setpiece_queue::Role;
use setpiece_store::Settings;

use crate::context::Context;
use crate::output;

pub struct Globals {
    pub app: Option<String>,
    pub json: bool,
}

impl Globals {
    /// Runs `work` against the server in `SETPIECE_URL`, or else against a service in this process.
    pub async fn connect<T>(
        &self,
        role: Role,
        work: impl AsyncFnOnce(&Context) -> Result<T>,
    ) -> Result<T> {
        if let Some(client) = Client::remote_from_env(output::reporter())? {
            return work(&self.context(client)).await;
        }
        let settings = Settings::from_env()?;
        let service = EmbeddedService::start(&settings, role, output::reporter()).await?;
        let result = work(&self.context(service.client().clone())).await;
        if service.stop().await == Backlog::NeedsSweep
            && let Err(error) = start_detached_sweep()
        {
            output::warn(format_args!(
                "teardowns are overdue, and `setpiece sweep` could not be started: {error}"
            ));
        }
        result
    }

    fn context(&self, client: Client) -> Context {
        Context {
            client: client.with_watcher(watcher_command),
            app: self.app.clone().filter(|app| !app.is_empty()),
            json: self.json,
            project: Default::default(),
        }
    }
}

/// The watcher finds the server or the database in the environment, as this command did.
fn watcher_command() -> std::io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("watch");
    Ok(command)
}

/// The sweep gets a process group of its own, so that it outlives this command and a Ctrl-C.
fn start_detached_sweep() -> std::io::Result<()> {
    Command::new(std::env::current_exe()?)
        .arg("sweep")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()?;
    Ok(())
}
