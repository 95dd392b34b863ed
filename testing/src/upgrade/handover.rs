//! Starting this build on a database whose earlier release is still running, with calls in flight.
//!
//! The new server may work beside the old processes, or wait for them and say so. Either way,
//! nothing may be lost. That is judged by the endpoint's ledger and the API alone.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::api::id;
use crate::process::{Process, Signal};
use crate::site::recipe;
use crate::{Act, Api, Endpoint, Engine, Site, free_port, until, until_true};

/// Each of the two old processes may have this many calls in flight.
const CONCURRENCY: usize = 6;
const DOWNS_IN_A_WAVE: usize = 4;
/// Together with the downs, this is more than the old processes can take, so some stay queued.
const UPS_IN_A_WAVE: usize = 16;
/// Longer than a lease, so that a live process which is wrongly taken for dead would show.
const OVERLAP: Duration = Duration::from_secs(8);

/// How the old processes end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    /// They are asked to stop, and finish their calls.
    Stopped,
    /// They are killed. Their ups in flight then have to be listed as leaks.
    Killed,
}

/// What the new server did while the old processes were running.
#[derive(Debug)]
pub enum Outcome {
    WorkedBesideThem,
    /// With the line that it logged.
    Waited(String),
}

/// Instances whose `up` or `down` is in flight or queued.
struct Wave {
    coming_up: Vec<Value>,
    going_down: Vec<Value>,
}

/// Upgrades from the binaries in the folder `old_binaries`, and panics if anything is lost.
pub async fn hand_over(engine: Engine, old_binaries: &Path, ending: Ending) -> Outcome {
    let endpoint = Endpoint::start().await;
    let mut site = Site::new(engine).await;
    site.set("SETPIECE_LOG", "info");
    site.binaries = Some(old_binaries.to_owned());
    site.add_app(&endpoint.url("sdk")).await;
    site.push("", &json!([recipe("standard")])).await.exits(0);
    let flags = format!("--concurrency {CONCURRENCY}");
    let old_server = site.serve(&flags).await;
    let old_api = old_server.api;
    let mut old_processes = [old_server.process, site.worker(&flags).await];

    // The new server starts in the middle of the first wave, which the old one must see through.
    let first = Wave::start(&old_api, &endpoint).await;
    site.binaries = None;
    let port = free_port();
    let mut new_server = site.start(&format!("serve --listen 127.0.0.1:{port}"));
    let new_api = Api::new(port, old_api.token.as_deref());
    let outcome = until_serving_or_waiting(&mut new_server).await;
    tokio::time::sleep(OVERLAP).await;
    let_calls_through(&endpoint);
    first.assert_succeeds(&old_api).await;
    if let Outcome::WorkedBesideThem = outcome {
        for (up_at, down_at) in [(&new_api, &old_api), (&old_api, &new_api)] {
            let gone = down_at.down(&up_at.up().await).await;
            assert_eq!(gone["status"], "DOWN_SUCCESS");
        }
    }

    // The old processes end in the middle of the second wave, which the new one must finish.
    let second = Wave::start(&old_api, &endpoint).await;
    for process in &mut old_processes {
        assert_eq!(
            process.exit_code(),
            None,
            "an old process has ended unasked"
        );
        match ending {
            Ending::Stopped => process.signal(Signal::SIGTERM),
            Ending::Killed => process.kill_group(),
        }
    }
    let_calls_through(&endpoint);
    if ending == Ending::Stopped {
        for process in &mut old_processes {
            process.output().await.exits(0);
        }
    }
    new_server.until_logged("listening on").await;
    match ending {
        Ending::Stopped => second.assert_succeeds(&new_api).await,
        Ending::Killed => second.until_ended(&new_api).await,
    }

    for instance in first.coming_up.iter().chain(&second.coming_up) {
        new_api.down(instance).await;
    }
    assert_nothing_is_lost(&new_api, &endpoint, ending).await;
    outcome
}

async fn until_serving_or_waiting(server: &mut Process) -> Outcome {
    until(
        "the new server listens, or says that it waits",
        async || {
            let log = server.stderr();
            assert_eq!(server.exit_code(), None, "the new server has ended:\n{log}");
            if log.contains("listening on") {
                return Some(Outcome::WorkedBesideThem);
            }
            let line = log.lines().find(|line| line.contains("waiting for"))?;
            Some(Outcome::Waited(line.to_owned()))
        },
    )
    .await
}

/// The calls that are held get their answers, and later ones are merely slow.
fn let_calls_through(endpoint: &Endpoint) {
    endpoint.rule(|_| Act::Delay(Duration::from_millis(200)));
    endpoint.release();
}

async fn until_in_flight(endpoint: &Endpoint, count: usize) {
    until_true(&format!("{count} calls are in flight"), async || {
        let ledger = endpoint.ledger();
        let in_flight = ledger.calls.iter().filter(|call| call.ended.is_none());
        in_flight.count() >= count
    })
    .await;
}

impl Wave {
    /// Returns when the endpoint holds as many calls as both old processes can make.
    async fn start(api: &Api, endpoint: &Endpoint) -> Self {
        let mut going_down = Vec::new();
        for _ in 0..DOWNS_IN_A_WAVE {
            going_down.push(api.up().await);
        }
        endpoint.rule(|_| Act::Hold);
        for instance in &going_down {
            api.ask_down(instance, 0).await;
        }
        until_in_flight(endpoint, DOWNS_IN_A_WAVE).await;

        let mut coming_up = Vec::new();
        for _ in 0..UPS_IN_A_WAVE {
            coming_up.push(api.queue_up().await);
        }
        until_in_flight(endpoint, 2 * CONCURRENCY).await;
        Self {
            coming_up,
            going_down,
        }
    }

    async fn until_ended(&self, api: &Api) {
        for instance in &self.going_down {
            api.until_status(instance, "DOWN_SUCCESS").await;
        }
        for instance in &self.coming_up {
            until_true("an `up` has ended", async || {
                api.show(instance).await["status"] != "REQUESTED"
            })
            .await;
        }
    }

    async fn assert_succeeds(&self, api: &Api) {
        self.until_ended(api).await;
        for instance in &self.coming_up {
            let instance = api.show(instance).await;
            assert_eq!(instance["status"], "UP_SUCCESS", "{instance}");
            let login = instance["auth"].to_string();
            assert!(login.contains(id(&instance)), "{instance}");
        }
    }
}

async fn assert_nothing_is_lost(api: &Api, endpoint: &Endpoint, ending: Ending) {
    assert_eq!(endpoint.repeated_ups(), 0, "an `up` was sent twice");
    let leaks = api.list("/v1/leaks").await;
    let listed: BTreeSet<&str> = leaks.iter().map(id).collect();
    if ending == Ending::Stopped {
        assert!(listed.is_empty(), "a clean stop has left leaks: {leaks:#?}");
    }
    for live in endpoint.live() {
        let is_listed = listed.contains(live.as_str());
        assert!(is_listed, "{live} has rows, and is not listed as a leak");
    }
    for instance in api.list("/v1/instances").await {
        assert!(!instance["finishedAt"].is_null(), "unfinished: {instance}");
    }
}
