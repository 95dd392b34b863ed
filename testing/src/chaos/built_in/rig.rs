//! The server, the endpoint and the app's database that a run needs.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::app::{self, App};
use crate::process::Process;
use crate::site::Server;
use crate::{Engine, PATIENCE, Site, free_port};

/// A server with no worker, and the app's database that its app `shop` is to fill.
pub struct Rig {
    pub server: Server,
    pub app: App,
    pub(super) older_rows: BTreeSet<String>,
    endpoint_port: u16,
    site: Site,
}

impl Rig {
    /// `engine` is that of Setpiece's own database. Also gives the endpoint's process.
    pub async fn start(engine: Engine) -> (Self, Process) {
        let (mut site, app) = tokio::join!(Site::new(engine), App::start());
        site.set("SETPIECE_LOG", "info");
        site.write("setpiece.yaml", format!("database: {}", app.url()));
        site.ok("database allow").await;
        let rig = Self {
            server: site.serve("--no-worker").await,
            older_rows: app.rows().await,
            app,
            endpoint_port: free_port(),
            site,
        };
        let endpoint = rig.start_endpoint().await;
        let url = format!("http://127.0.0.1:{}", rig.endpoint_port);
        let line = format!("app add shop --url {url} --max-concurrent 16");
        rig.site.ok(&line).await;
        rig.site.push("", &app::recipes()).await.exits(0);
        (rig, endpoint)
    }

    pub(super) async fn start_endpoint(&self) -> Process {
        let line = format!("endpoint --listen 127.0.0.1:{}", self.endpoint_port);
        let mut endpoint = self.site.start(&line);
        endpoint.until_logged("is listening").await;
        endpoint
    }

    /// Each worker takes only half of the deployment's limit, so both have calls when one is killed.
    pub async fn start_worker(&self) -> Process {
        self.site.worker("--concurrency 8").await
    }

    /// Waits for the queue's own teardowns. If they take too long, the verdict shows what is left.
    pub(super) async fn until_idle(&self) {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            let status = self.server.api.get("/v1/status").await;
            if status["teardowns"] == 0 && status["runningCalls"] == 0 {
                return;
            }
            sleep(Duration::from_millis(200)).await;
        }
    }
}
