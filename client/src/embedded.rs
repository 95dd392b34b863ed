//! The API and a worker inside the caller's own process, for use with no server.

use std::sync::Arc;
use std::time::Duration;

use setpiece_queue::{Role, Work};
use setpiece_store::Settings;
use setpiece_store::Store;
use setpiece_worker::{DEFAULT_CONCURRENCY, Workers};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::api::Client;
use crate::database::{Deadlines, Endpoints};
use crate::error::Result;
use crate::reporter::Reporter;

/// A stop that takes longer than this is explained to the person who waits for it.
const QUIET_STOP: Duration = Duration::from_secs(1);
/// A slow database must not hold up a command that has done its own work.
const BACKLOG_CHECK_TIMEOUT: Duration = Duration::from_secs(2);

/// Setpiece running inside this process: the API, and a worker that calls the apps' endpoints.
/// Call [`stop`](Self::stop) before the process ends, or a call in flight may leave data behind.
pub struct EmbeddedService {
    workers: Workers,
    client: Client,
    endpoints: &'static Endpoints,
}

/// What is left to do in the database when an [`EmbeddedService`] has stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backlog {
    /// Nothing is known to be overdue, or another process will see to it.
    Clear,
    /// Teardowns are overdue, and no running process will do them. `setpiece sweep` would.
    NeedsSweep,
}

impl EmbeddedService {
    /// Opens the database that `settings` names, and starts working on it. With [`Role::Command`]
    /// the worker makes and removes data. With [`Role::Sweep`] it only removes data.
    pub async fn start(
        settings: &Settings,
        role: Role,
        reporter: Arc<dyn Reporter>,
    ) -> Result<Self> {
        let work = Work {
            ups: role == Role::Command,
            downs: true,
            concurrency: DEFAULT_CONCURRENCY as usize,
        };
        let store = Store::open(settings)
            .await
            .map_err(setpiece_core::Error::from)?;
        let endpoints = Endpoints::start(settings.timings.heartbeat_timeout);
        let deadlines = Deadlines {
            store: store.clone(),
            endpoints,
        };
        let workers = Workers::start(store, role, work).await?;
        let router = setpiece_api::router(workers.queue.clone(), CancellationToken::new());
        let client = Client::embedded(router, deadlines, reporter);
        Ok(Self {
            workers,
            client,
            endpoints,
        })
    }

    /// The client that calls this service.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Waits for the calls in flight to end, stops the worker, and says what is left to do.
    pub async fn stop(mut self) -> Backlog {
        if timeout(QUIET_STOP, self.workers.drain()).await.is_err() {
            let reporter = self.client.reporter();
            reporter.note("Waiting for a call in flight, so that its data can be removed.");
        }
        let queue = self.workers.queue.clone();
        self.workers.stop().await;
        _ = timeout(QUIET_STOP, self.endpoints.close()).await;

        // A sweep that asked for another sweep could go on for ever.
        if queue.role() != Role::Command {
            return Backlog::Clear;
        }
        match timeout(BACKLOG_CHECK_TIMEOUT, queue.store.needs_sweep()).await {
            Ok(Ok(true)) => Backlog::NeedsSweep,
            _ => Backlog::Clear,
        }
    }
}
