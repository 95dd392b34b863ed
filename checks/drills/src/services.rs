//! A drill's services as plain processes, kept running as an init system would.

use std::cell::RefCell;
use std::collections::HashMap;
use std::net::TcpListener;
use std::process::Stdio;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid};
use setpiece_checks::files::tail;
use setpiece_checks::http::Request;
use setpiece_checks::process_tree;
use setpiece_common::text::{suggest, variable_name};
use tokio::process::Child;
use url::Url;

use crate::error::AttemptError;
use crate::manifest::{Manifest, Service};
use crate::programs::Exit;
use crate::workspace::Workspace;

const READY_TIMEOUT: Duration = Duration::from_secs(20);
const STOP_TIMEOUT: Duration = Duration::from_secs(3);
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

/// Gives each service a port, and gives the base URL. The ports are below those that the system
/// hands out, so that no connection takes one while its service is down.
pub fn assign_ports(manifest: &Manifest, workspace: &mut Workspace) -> Result<Url, AttemptError> {
    // Each port stays bound until all are chosen, so that none is chosen twice.
    let mut held = Vec::new();
    for service in &manifest.services {
        let Some(listener) = bind_random_port() else {
            break;
        };
        let address = listener
            .local_addr()
            .map_err(AttemptError::cannot("find a port"))?;
        workspace
            .env
            .insert(port_variable(&service.name), address.port().to_string());
        held.push(listener);
    }

    let last_service = manifest.services.last().map(|it| it.name.as_str());
    let base_service = manifest.scenario.base_service.as_deref().or(last_service);
    let base = url_of(workspace, base_service.unwrap_or_default())?;
    let without_slash = base.as_str().trim_end_matches('/');
    workspace
        .env
        .insert("BASE_URL".into(), without_slash.into());
    Ok(base)
}

/// Makes the folders that services keep their settings, data and logs in.
pub fn make_folders(workspace: &Workspace) -> Result<(), AttemptError> {
    for name in ["etc", "data", "logs", VOLATILE] {
        std::fs::create_dir_all(workspace.folder.join(name))
            .map_err(AttemptError::cannot("make a folder"))?;
    }
    Ok(())
}

fn bind_random_port() -> Option<TcpListener> {
    for _ in 0..10_000 {
        let port = 10_000 + (uuid::Uuid::new_v4().as_u128() % 22_000) as u16;
        if let Ok(listener) = TcpListener::bind(("127.0.0.1", port)) {
            return Some(listener);
        }
    }
    None
}

fn port_variable(service: &str) -> String {
    format!("PORT_{}", variable_name(service))
}

pub fn url_of(workspace: &Workspace, service: &str) -> Result<Url, AttemptError> {
    let port = workspace.env.get(&port_variable(service));
    port.and_then(|port| format!("http://127.0.0.1:{port}").parse().ok())
        .ok_or_else(|| AttemptError::NoPort(service.into()))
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

    pub fn log(&self, service: &Service, lines: usize) -> String {
        tail(&self.log_file(service), lines)
    }

    fn log_file(&self, service: &Service) -> std::path::PathBuf {
        self.workspace
            .folder
            .join(format!("logs/{}.log", service.name))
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
        let log = || {
            std::fs::File::options()
                .append(true)
                .create(true)
                .open(self.log_file(service))
                .map_or_else(|_| Stdio::null(), Stdio::from)
        };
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

    /// Starts again those that have ended by themselves. Never returns.
    pub async fn supervise(&self) {
        loop {
            tokio::time::sleep(4 * POLL).await;
            for service in self.list {
                if !self.is_running(service) && self.is_older_than(service, RESTART_PAUSE) {
                    _ = self.launch(service);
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
                let log = self.log(service, 5);
                return Err(AttemptError::ServiceNotRunning { name, log });
            }
            if started.elapsed() > READY_TIMEOUT {
                let log = self.log(service, 5);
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
        let Some((mut child, _)) = self.wanted.borrow_mut().remove(service.name.as_str()) else {
            return;
        };
        let Some(pid) = child.id().map(|pid| Pid::from_raw(pid as i32)) else {
            return;
        };
        // The shell that runs its command may not pass the signal on.
        _ = kill(Pid::from_raw(-pid.as_raw()), Signal::SIGTERM);
        let tree = process_tree::descendants(pid);
        let has_ended = async {
            _ = child.wait().await;
            while process_tree::descendants(getpid())
                .iter()
                .any(|left| tree.contains(left))
            {
                tokio::time::sleep(POLL).await;
            }
        };
        if tokio::time::timeout(STOP_TIMEOUT, has_ended).await.is_err() {
            for left in process_tree::descendants(getpid()) {
                if left == pid || tree.contains(&left) {
                    process_tree::kill_tree(left);
                }
            }
            _ = child.wait().await;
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
        _ = std::fs::remove_dir_all(&volatile);
        std::fs::create_dir(volatile).map_err(AttemptError::cannot("empty the volatile folder"))
    }
}
