//! A drill's services as plain processes, kept running as an init system would.

use std::cell::RefCell;
use std::collections::HashMap;
use std::process::Stdio;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use setpiece_common::text::{suggest, variable_name};
use tokio::process::Child;
use url::Url;

use super::manifest::{Manifest, Service};
use super::world::{Result, World, failed};
use setpiece_checks::files::tail;
use setpiece_checks::http::Request;
use setpiece_checks::process_tree;

const READY_TIMEOUT: Duration = Duration::from_secs(20);
const STOP_TIMEOUT: Duration = Duration::from_secs(3);
const RESTART_PAUSE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(25);
/// What a reboot empties.
const VOLATILE: &str = "run";
/// A service's variables come from its lasting file, and then from its volatile one.
const LAUNCHER: &str = r#"set -a; for file in "etc/$0.env" "run/$0.env"; do [ ! -f "$file" ] || . "./$file"; done; set +a; eval "$1""#;

pub struct Services<'a> {
    world: &'a World,
    list: &'a [Service],
    /// Those that should be running, each with when it was last started.
    wanted: RefCell<HashMap<&'a str, (Child, Instant)>>,
}

/// Gives each service a port, and gives the base URL. The ports are below those that the system
/// hands out, so that no connection takes one while its service is down.
pub fn assign_ports(manifest: &Manifest, world: &mut World) -> Result<Url> {
    let bind = |_| {
        std::net::TcpListener::bind((
            "127.0.0.1",
            10_000 + (uuid::Uuid::new_v4().as_u128() % 22_000) as u16,
        ))
        .ok()
    };
    let held: Vec<_> = (0..10_000)
        .filter_map(bind)
        .take(manifest.services.len())
        .collect();
    for (service, listener) in manifest.services.iter().zip(&held) {
        world.env.insert(
            format!("PORT_{}", variable_name(&service.name)),
            listener
                .local_addr()
                .map_err(failed("find a port"))?
                .port()
                .to_string(),
        );
    }
    let base = manifest
        .scenario
        .base_service
        .as_ref()
        .or(manifest.services.last().map(|service| &service.name));
    let base = url_of(world, base.map_or("", String::as_str))?;
    world.env.insert(
        "BASE_URL".into(),
        base.as_str().trim_end_matches('/').into(),
    );
    ["etc", "data", "logs", VOLATILE]
        .iter()
        .try_for_each(|name| std::fs::create_dir_all(world.folder.join(name)))
        .map_err(failed("make a folder"))?;
    Ok(base)
}

pub fn url_of(world: &World, service: &str) -> Result<Url> {
    let port = world.env.get(&format!("PORT_{}", variable_name(service)));
    port.and_then(|port| format!("http://127.0.0.1:{port}").parse().ok())
        .ok_or_else(|| format!("no port is free for `{service}`"))
}

impl<'a> Services<'a> {
    pub fn new(world: &'a World, list: &'a [Service]) -> Self {
        Self {
            world,
            list,
            wanted: RefCell::default(),
        }
    }

    pub fn find(&self, name: &str) -> Result<&'a Service> {
        let found = self.list.iter().find(|service| service.name == name);
        found.ok_or_else(|| {
            format!(
                "there is no service `{name}`{}",
                suggest(name, self.list.iter().map(|service| service.name.as_str()))
            )
        })
    }

    pub fn log(&self, service: &Service, lines: usize) -> String {
        tail(&self.log_file(service), lines)
    }

    fn log_file(&self, service: &Service) -> std::path::PathBuf {
        self.world.folder.join(format!("logs/{}.log", service.name))
    }

    /// Runs `line` as the service would be run, with its port and its variables.
    pub fn command(&self, service: &Service, line: &str) -> Result<tokio::process::Command> {
        let mut command = self.world.shell(LAUNCHER);
        command.args([&service.name, line]).env(
            "PORT",
            url_of(self.world, &service.name)?
                .port()
                .unwrap_or_default()
                .to_string(),
        );
        Ok(command)
    }

    fn launch(&self, service: &'a Service) -> Result<()> {
        let log = || {
            std::fs::File::options()
                .append(true)
                .create(true)
                .open(self.log_file(service))
                .map_or_else(|_| Stdio::null(), Stdio::from)
        };
        // In a group of its own, so that a player's Ctrl-C does not reach it.
        let child = self
            .command(service, &service.command)?
            .stdout(log())
            .stderr(log())
            .process_group(0)
            .spawn()
            .map_err(failed("start a service"))?;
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

    /// Starts again those that have ended by themselves. Never returns.
    pub async fn supervise(&self) {
        loop {
            tokio::time::sleep(4 * POLL).await;
            for service in self.list.iter().filter(|service| !self.is_running(service)) {
                if self
                    .wanted
                    .borrow()
                    .get(service.name.as_str())
                    .is_some_and(|(_, started)| started.elapsed() > RESTART_PAUSE)
                {
                    _ = self.launch(service);
                }
            }
        }
    }

    async fn is_ready(&self, service: &Service) -> Result<bool> {
        let url = url_of(self.world, &service.name)?;
        let is_ready = match service.ready.as_deref().unwrap_or("port") {
            "port" => tokio::net::TcpStream::connect(("127.0.0.1", url.port().unwrap_or_default()))
                .await
                .is_ok(),
            "running" => self
                .wanted
                .borrow()
                .get(service.name.as_str())
                .is_some_and(|(_, started)| started.elapsed() > 12 * POLL),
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
                self.world
                    .run(&mut self.command(service, line)?, READY_TIMEOUT)
                    .await?
                    .0
                    == Some(0)
            }
        };
        Ok(is_ready && self.is_running(service))
    }

    /// An error has the end of its log.
    pub async fn until_ready(&self, service: &Service) -> Result<()> {
        let started = Instant::now();
        while !self.is_ready(service).await? {
            if !self.is_running(service) || started.elapsed() > READY_TIMEOUT {
                return Err(format!(
                    "the service `{}` is {}. Its log ends:\n{}",
                    service.name,
                    if self.is_running(service) {
                        "not ready"
                    } else {
                        "not running"
                    },
                    self.log(service, 5)
                ));
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    pub async fn start(&self, service: &'a Service) -> Result<()> {
        if !self.is_running(service) {
            self.launch(service)?;
        }
        self.until_ready(service).await
    }

    /// In the manifest's order. One that fails does not keep the others from starting.
    pub async fn start_all(&self, which: impl Fn(&Service) -> bool) -> Result<()> {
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
            while process_tree::descendants(nix::unistd::getpid())
                .iter()
                .any(|left| tree.contains(left))
            {
                tokio::time::sleep(POLL).await;
            }
        };
        if tokio::time::timeout(STOP_TIMEOUT, has_ended).await.is_err() {
            process_tree::descendants(nix::unistd::getpid())
                .into_iter()
                .filter(|left| *left == pid || tree.contains(left))
                .for_each(process_tree::kill_tree);
            _ = child.wait().await;
        }
    }

    pub async fn stop_all(&self, which: impl Fn(&Service) -> bool) {
        for service in self.list.iter().rev().filter(|service| which(service)) {
            self.stop(service).await;
        }
    }

    /// Kills every process of the drill with no warning, whoever started it, and wipes what is volatile.
    pub async fn power_off(&self) -> Result<()> {
        for (mut child, _) in self.wanted.take().into_values() {
            _ = child.kill().await;
        }
        process_tree::kill_all();
        let volatile = self.world.folder.join(VOLATILE);
        _ = std::fs::remove_dir_all(&volatile);
        std::fs::create_dir(volatile).map_err(failed("empty the volatile folder"))
    }
}
