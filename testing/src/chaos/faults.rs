//! The cluster, and what is done to it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::plan::{Plan, Progress};
use crate::endpoint::Call;
use crate::postgres::{self, Postgres};
use crate::process::{Process, Signal};
use crate::proxy::Proxy;
use crate::{Api, Site, free_port};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    Kill,
    Freeze,
    Terminate,
    CutConnections,
    SilenceConnections,
    CrashPostgres,
}

struct Member {
    line: String,
    proxy: Option<Proxy>,
    process: Mutex<Process>,
}

#[derive(Default)]
pub struct Record {
    pub faults: BTreeMap<String, usize>,
    /// When a process may have been taken for dead with its calls still open. The limit binds live
    /// workers only, so calls that began just before or after such a time are not counted.
    pub excused: Vec<Range<Instant>>,
    pub unasked_exits: Vec<String>,
}

impl Record {
    pub fn excuses(&self, call: &Call) -> bool {
        self.excused.iter().any(|time| {
            call.started < time.end && call.ended.is_none_or(|ended| ended > time.start)
        })
    }
}

pub struct Cluster<'a> {
    site: &'a Site,
    members: Vec<Member>,
    pub apis: Vec<Api>,
    pub postgres: Mutex<Option<Postgres>>,
    pub record: RefCell<Record>,
}

fn launch(site: &Site, line: &str, proxy: Option<&Proxy>) -> Process {
    let mut command = site.command(line);
    if let Some(proxy) = proxy {
        command.env("SETPIECE_DATABASE_URL", postgres::url(proxy.port));
    }
    site.spawn(&mut command)
}

/// Some faults are over before a lease would lapse, and some after.
fn draw_duration(rng: &mut ChaCha8Rng) -> Duration {
    if rng.random_bool(0.3) {
        Duration::from_millis(rng.random_range(6_000..8_000))
    } else {
        Duration::from_millis(rng.random_range(50..1_500))
    }
}

impl<'a> Cluster<'a> {
    pub async fn start(site: &'a Site, postgres: Option<Postgres>, token: &str) -> Self {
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
            apis: ports.map(|port| Api::new(port, Some(token))).into(),
            postgres: postgres.into(),
            record: RefCell::default(),
        }
    }

    /// Faults overlap, but no process suffers two at once. Each kind is drawn once before any twice.
    pub async fn inject_faults(&self, plan: Plan, progress: &Progress) {
        let mut rng = ChaCha8Rng::seed_from_u64(plan.seed ^ u64::MAX);
        let mut kinds = vec![Fault::Kill, Fault::Freeze, Fault::Terminate, Fault::Kill];
        if self.postgres.lock().await.is_some() {
            kinds.extend([
                Fault::CutConnections,
                Fault::SilenceConnections,
                Fault::CrashPostgres,
                Fault::Freeze,
            ]);
        }
        let mut under_way = FuturesUnordered::new();
        for number in 0..plan.faults {
            if number % kinds.len() == 0 {
                kinds.shuffle(&mut rng);
            }
            let span = draw_duration(&mut rng);
            let member = self.members.choose(&mut rng).unwrap();
            let pause = Duration::from_millis(rng.random_range(100..600));
            let mut turn = std::pin::pin!(async {
                while !progress.is_fault_due(plan, number) {
                    sleep(Duration::from_millis(20)).await;
                }
                sleep(pause).await;
            });
            loop {
                tokio::select! {
                    () = &mut turn => break,
                    Some(()) = under_way.next() => {}
                }
            }
            self.restart_ended();
            under_way.push(self.inflict(kinds[number % kinds.len()], member, span));
            progress.faults.set(number + 1);
        }
        while under_way.next().await.is_some() {}
        self.restart_ended();
    }

    fn restart_ended(&self) {
        for member in &self.members {
            // A process that is locked is in the middle of a fault.
            if let Ok(mut process) = member.process.try_lock() {
                self.restart_if_ended(member, &mut process);
            }
        }
    }

    fn restart_if_ended(&self, member: &Member, process: &mut Process) {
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
        *process = launch(self.site, &member.line, member.proxy.as_ref());
    }

    fn excuse(&self) {
        let now = Instant::now();
        self.record
            .borrow_mut()
            .excused
            .push(now..now + Duration::from_millis(250));
    }

    fn count(&self, fault: Fault) {
        let mut record = self.record.borrow_mut();
        *record.faults.entry(format!("{fault:?}")).or_default() += 1;
    }

    async fn inflict(&self, fault: Fault, member: &Member, span: Duration) {
        self.count(fault);
        if fault == Fault::CrashPostgres {
            let mut postgres = self.postgres.lock().await;
            let postgres = postgres.as_mut().unwrap();
            postgres.crash();
            sleep(span / 2).await;
            postgres.restart().await;
            return;
        }
        let mut process = member.process.lock().await;
        self.restart_if_ended(member, &mut process);
        match (fault, &member.proxy) {
            (Fault::Freeze, _) => {
                process.signal(Signal::SIGSTOP);
                self.excuse();
                sleep(span).await;
                self.excuse();
                process.signal(Signal::SIGCONT);
            }
            (Fault::CutConnections, Some(proxy)) => {
                proxy.cut();
                self.excuse();
                sleep(span).await;
                proxy.mend();
            }
            (Fault::SilenceConnections, Some(proxy)) => {
                proxy.silence();
                self.excuse();
            }
            _ => {
                let signal = if fault == Fault::Kill {
                    Signal::SIGKILL
                } else {
                    Signal::SIGTERM
                };
                process.end_with(signal).await;
                sleep(span / 4).await;
                *process = launch(self.site, &member.line, member.proxy.as_ref());
            }
        }
    }
}
