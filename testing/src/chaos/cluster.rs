//! The processes of the fault suite, and all around them that can be broken.

use std::cell::RefCell;

use tokio::sync::Mutex;

use super::flaky_endpoint::Stalls;
use super::record::Record;
use crate::clock::Clock;
use crate::postgres::{self, Postgres};
use crate::process::Process;
use crate::proxy::Proxy;
use crate::{Api, Site, free_port};

/// A fault holds the lock of what it breaks, so that nothing suffers two faults at once.
pub struct Cluster<'a> {
    pub site: &'a Site,
    pub members: Vec<Member>,
    pub apis: Vec<Api>,
    /// `None` on SQLite.
    pub database: Mutex<Option<Postgres>>,
    pub standby: Option<Postgres>,
    /// Stands for the speed of all the links to PostgreSQL.
    pub network: Mutex<()>,
    pub clock: Clock,
    pub stalls: Stalls,
    pub record: RefCell<Record>,
}

pub struct Member {
    line: String,
    /// Its own link to PostgreSQL.
    pub proxy: Option<Proxy>,
    pub process: Mutex<Process>,
}

impl<'a> Cluster<'a> {
    pub async fn start(
        site: &'a Site,
        postgres: Option<Postgres>,
        clock: Clock,
        stalls: Stalls,
    ) -> Self {
        let token = site.token("--role admin").await;
        let mut standby = None;
        if let Some(postgres) = &postgres {
            // The standby stops following at once. So whatever is read from it is out of date.
            let replication = Proxy::to(postgres.port).await;
            standby = Some(Postgres::standby_of(replication.port).await);
            replication.cut();
        }

        let ports = [free_port(), free_port()];
        let lines = [
            format!("serve --listen 127.0.0.1:{}", ports[0]),
            format!(
                "serve --listen 127.0.0.1:{} --no-worker --no-scheduler",
                ports[1]
            ),
            "setpiece-worker".into(),
            "setpiece-worker --concurrency 24".into(),
            "setpiece-scheduler".into(),
            "run standard --deployment wide -- sleep 1".into(),
        ];
        let mut members = Vec::new();
        for line in lines {
            let proxy = match &postgres {
                Some(postgres) => Some(Proxy::to(postgres.port).await),
                None => None,
            };
            members.push(Member {
                process: launch(site, &line, proxy.as_ref()).into(),
                line,
                proxy,
            });
        }
        Self {
            site,
            members,
            apis: ports.map(|port| Api::new(port, Some(&token))).into(),
            database: postgres.into(),
            standby,
            network: Mutex::new(()),
            clock,
            stalls,
            record: RefCell::default(),
        }
    }

    pub fn proxies(&self) -> impl Iterator<Item = &Proxy> {
        self.members
            .iter()
            .filter_map(|member| member.proxy.as_ref())
    }

    pub fn launch(&self, member: &Member) -> Process {
        launch(self.site, &member.line, member.proxy.as_ref())
    }

    pub fn restart_ended(&self) {
        for member in &self.members {
            // A process that is locked is in the middle of a fault.
            if let Ok(mut process) = member.process.try_lock() {
                self.restart_if_ended(member, &mut process);
            }
        }
    }

    pub fn restart_if_ended(&self, member: &Member, process: &mut Process) {
        let Some(code) = process.exit_code() else {
            return;
        };
        // A process that finds no database when it starts may give up. One that has started may not.
        let log = process.stderr();
        if log.contains("is ready") || log.contains("listening on") {
            let last_line = log.lines().last().unwrap_or_default();
            let exit = format!("{} with {code}: {last_line}", member.line);
            self.record.borrow_mut().unasked_exits.push(exit);
        }
        *process = self.launch(member);
    }
}

fn launch(site: &Site, line: &str, proxy: Option<&Proxy>) -> Process {
    let mut command = site.command(line);
    if let Some(proxy) = proxy {
        command.env("SETPIECE_DATABASE_URL", postgres::url(proxy.port));
    }
    site.spawn(&mut command)
}
