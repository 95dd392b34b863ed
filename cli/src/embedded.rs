//! The API and a worker inside a command's own process.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use setpiece_core::queue::{Role, Work};
use setpiece_core::settings::Settings;
use setpiece_core::store::Store;
use setpiece_worker::{DEFAULT_CONCURRENCY, Workers};
use tokio_util::sync::CancellationToken;

use crate::client::Client;
use crate::output;

pub struct Embedded {
    workers: Workers,
}

impl Embedded {
    pub async fn start(settings: &Settings, role: Role) -> Result<(Self, Client)> {
        let work = Work {
            ups: role == Role::Command,
            downs: true,
            concurrency: DEFAULT_CONCURRENCY as usize,
        };
        let workers = Workers::start(Store::open(settings).await?, role, work).await?;
        let client = Client::Embedded(setpiece_api::router(
            workers.queue.clone(),
            CancellationToken::new(),
        ));
        Ok((Self { workers }, client))
    }

    /// Sees the calls in flight through. Returns whether work is overdue that no one else will do.
    pub async fn stop(mut self) -> bool {
        if tokio::time::timeout(Duration::from_secs(1), self.workers.drain())
            .await
            .is_err()
        {
            output::note("Waiting for a call in flight, so that its data can be removed.");
        }
        let queue = self.workers.queue.clone();
        self.workers.stop().await;
        queue.role() == Role::Command
            && matches!(
                tokio::time::timeout(Duration::from_secs(2), queue.store.needs_sweep()).await,
                Ok(Ok(true))
            )
    }
}

/// In a process group of its own, so that it outlives this command and its terminal's Ctrl-C.
pub fn start_detached_sweep() {
    let sweep = |program| {
        std::process::Command::new(program)
            .arg("sweep")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
    };
    if let Err(error) = std::env::current_exe().and_then(sweep) {
        output::warn(format_args!(
            "teardowns are overdue, and `setpiece sweep` could not be started: {error}"
        ));
    }
}
