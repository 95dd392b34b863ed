//! A drill's services as plain processes, kept running as an init system would.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::process::Stdio;
use std::time::{Duration, Instant};

use setpiece_checks::http::Request;
use setpiece_checks::process_tree;
use setpiece_common::text::suggest;
use tokio::process::Child;

use crate::error::AttemptError;
use crate::manifest::Service;
use crate::ports::url_of;
use crate::programs::Exit;
use crate::workspace::Workspace;
use crate::{killing, logs};

const READY_TIMEOUT: Duration = Duration::from_secs(20);
const RESTART_PAUSE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(25);
/// With `ready = "running"`, a service is ready once it has lasted this long.
const STAYED_UP: Duration = Duration::from_millis(300);
/// What a reboot empties.
const VOLATILE: &str = "run";
/// A service's variables come from its lasting file, and then from its volatile one.
const LAUNCHER: &str = r#"set -a; for file in "etc/$0.env" "run/$0.env"; do [ ! -f "$file" ] || . "./$file"; done; set +a; eval "$1""#;

pub struct Services<'a> {
    workspace: &'a Workspace,
    pub list: &'a [Service],
    /// Those that should be running, each with when it was last started.
    wanted: RefCell<HashMap<&'a str, (Child, Instant)>>,
}

/// Makes the folders that services keep their settings, data and logs in.
pub fn make_folders(workspace: &Workspace) -> io::Result<()> {
    for name in ["etc", "data", "logs", VOLATILE] {
        std::fs::create_dir_all(workspace.folder.join(name))?;
    }
    workspace.hand_over(&workspace.folder)
}

impl<'a> Services<'a> {
    pub fn new(workspace: &'a Workspace, list: &'a [Service]) -> Self {
        Self {
            workspace,
            list,
            wanted: RefCell::default(),
        }
    }

    pub fn find(&self, name: &str) -> Result<&'a Service, AttemptError> {
        let found = self.list.iter().find(|service| service.name == name);
        found.ok_or_else(|| AttemptError::UnknownService {
            name: name.into(),
            suggestion: suggest(name, self.list.iter().map(|service| service.name.as_str())),
        })
    }

    /// Runs `line` as the service would be run, with its port and its variables.
    pub fn command(
        &self,
        service: &Service,
        line: &str,
    ) -> Result<tokio::process::Command, AttemptError> {
        let mut command = self.workspace.shell(LAUNCHER);
        let url = url_of(self.workspace, &service.name)?;
        let port = url.port().unwrap_or_default();
        command
            .args([&service.name, line])
            .env("PORT", port.to_string());
        Ok(command)
    }

    fn launch(&self, service: &'a Service) -> Result<(), AttemptError> {
        let log =
            || logs::open(self.workspace, service).map_or_else(|_| Stdio::null(), Stdio::from);
        // It gets a group of its own, so that a player's Ctrl-C does not reach it.
        let child = self
            .command(service, &service.command)?
            .stdout(log())
            .stderr(log())
            .process_group(0)
            .spawn()
            .map_err(AttemptError::cannot("start a service"))?;
        self.wanted
            .borrow_mut()
            .insert(&service.name, (child, Instant::now()));
        Ok(())
    }

    pub fn is_running(&self, service: &Service) -> bool {
        self.wanted
            .borrow_mut()
            .get_mut(service.name.as_str())
            .is_some_and(|(child, _)| matches!(child.try_wait(), Ok(None)))
    }

    /// Whether it should be running, and was last started more than `time` ago.
    fn is_older_than(&self, service: &Service, time: Duration) -> bool {
        match self.wanted.borrow().get(service.name.as_str()) {
            Some((_, started)) => started.elapsed() > time,
            None => false,
        }
    }

    /// Starts again those that have ended, and kills those that are too large. Never returns.
    pub async fn supervise(&self) {
        loop {
            tokio::time::sleep(4 * POLL).await;
            for service in self.list {
                if !self.is_running(service) && self.is_older_than(service, RESTART_PAUSE) {
                    _ = self.launch(service);
                }
                if let Some((child, _)) = self.wanted.borrow().get(service.name.as_str()) {
                    killing::enforce_memory_limit(self.workspace, service, child);
                }
            }
        }
    }

    async fn is_ready(&self, service: &Service) -> Result<bool, AttemptError> {
        let url = url_of(self.workspace, &service.name)?;
        let is_ready = match service.ready.as_deref().unwrap_or("port") {
            "port" => tokio::net::TcpStream::connect(("127.0.0.1", url.port().unwrap_or_default()))
                .await
                .is_ok(),
            "running" => self.is_older_than(service, STAYED_UP),
            path if path.starts_with('/') && !path.contains(' ') => {
                let request = Request {
                    timeout: Duration::from_secs(2),
                    ..Request::get(url.join(path).unwrap_or(url))
                };
                request
                    .send()
                    .await
                    .is_ok_and(|response| response.status.is_success())
            }
            line => {
                let mut command = self.command(service, line)?;
                let ended = self.workspace.run(&mut command, READY_TIMEOUT).await?;
                ended.exit == Exit::Code(0)
            }
        };
        Ok(is_ready && self.is_running(service))
    }

    /// An error has the end of its log.
    pub async fn until_ready(&self, service: &Service) -> Result<(), AttemptError> {
        let started = Instant::now();
        while !self.is_ready(service).await? {
            let name = service.name.clone();
            if !self.is_running(service) {
                let log = logs::end_of(self.workspace, service, 5);
                return Err(AttemptError::ServiceNotRunning { name, log });
            }
            if started.elapsed() > READY_TIMEOUT {
                let log = logs::end_of(self.workspace, service, 5);
                return Err(AttemptError::ServiceNotReady { name, log });
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    pub async fn start(&self, service: &'a Service) -> Result<(), AttemptError> {
        if !self.is_running(service) {
            self.launch(service)?;
        }
        self.until_ready(service).await
    }

    /// In the manifest's order. One that fails does not keep the others from starting.
    pub async fn start_all(&self, which: impl Fn(&Service) -> bool) -> Result<(), AttemptError> {
        let mut result = Ok(());
        for service in self.list.iter().filter(|service| which(service)) {
            result = result.and(self.start(service).await);
        }
        result
    }

    pub async fn stop(&self, service: &Service) {
        let removed = self.wanted.borrow_mut().remove(service.name.as_str());
        if let Some((child, _)) = removed {
            killing::stop(self.workspace, child).await;
        }
    }

    pub async fn stop_all(&self, which: impl Fn(&Service) -> bool) {
        for service in self.list.iter().rev().filter(|service| which(service)) {
            self.stop(service).await;
        }
    }

    /// Kills every process of the drill with no warning, whoever started it, and wipes what is volatile.
    pub async fn power_off(&self) -> Result<(), AttemptError> {
        for (mut child, _) in self.wanted.take().into_values() {
            _ = child.kill().await;
        }
        process_tree::kill_all();
        let volatile = self.workspace.folder.join(VOLATILE);
        // The repairer may have put a file or a link in the folder's place.
        _ = std::fs::remove_dir_all(&volatile).or_else(|_| std::fs::remove_file(&volatile));
        std::fs::create_dir(&volatile)
            .and_then(|()| self.workspace.hand_over(&volatile))
            .map_err(AttemptError::cannot("empty the volatile folder"))
    }
}
