//! CI's side: callers who ask for instances, and then tear them down, cancel them or vanish.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::plan::{DEPLOYMENTS, Plan, Progress};
use super::request::send_until_answered;
use crate::api::id;
use crate::{Api, Endpoint};

const CALLERS: u64 = 200;

#[derive(Default)]
pub struct Callers {
    /// The id that each accepted request was given.
    pub accepted: Vec<String>,
    /// Those of them that were given a short time to live.
    pub left_to_expire: HashSet<String>,
    /// Credentials that were another instance's, or whose rows were not there.
    pub wrong_hand_overs: usize,
    /// Requests that got no outcome in time. The first one ends the load.
    pub stalled: usize,
}

pub async fn run(apis: &[Api], endpoint: &Endpoint, plan: Plan, progress: &Progress) -> Callers {
    let callers = RefCell::new(Callers::default());
    let caller = async |number| {
        let mut rng = ChaCha8Rng::seed_from_u64(plan.seed << 16 | number);
        while progress.lifecycles.get() < plan.lifecycles {
            if progress.is_load_ahead(plan) {
                sleep(Duration::from_millis(20)).await;
                continue;
            }
            progress.lifecycles.update(|count| count + 1);
            lifecycle(apis, endpoint, &mut rng, &callers).await;
            if callers.borrow().stalled > 0 {
                progress.lifecycles.set(plan.lifecycles);
            }
        }
    };
    let mut running: FuturesUnordered<_> = (0..CALLERS).map(caller).collect();
    while running.next().await.is_some() {}
    drop(running);
    callers.into_inner()
}

/// What a caller does with the instance that it has asked for.
#[derive(Clone, Copy, PartialEq)]
enum Behaviour {
    /// It asks for the teardown without waiting for `up`.
    Cancels,
    UsesAndTearsDown,
    /// It gives a short time to live, and is not heard of again.
    LetsItExpire,
    /// It promises heartbeats, and sends none.
    Dies,
}

impl Behaviour {
    fn draw(rng: &mut ChaCha8Rng) -> Self {
        match rng.random_range(0..100) {
            0..10 => Self::Cancels,
            10..94 => Self::UsesAndTearsDown,
            94..97 => Self::LetsItExpire,
            _ => Self::Dies,
        }
    }
}

async fn lifecycle(
    apis: &[Api],
    endpoint: &Endpoint,
    rng: &mut ChaCha8Rng,
    callers: &RefCell<Callers>,
) {
    let deployment = DEPLOYMENTS
        .choose_weighted(rng, |(_, limit)| *limit)
        .unwrap()
        .0;
    let behaviour = Behaviour::draw(rng);
    let mut body = json!({ "scenario": "standard", "deployment": deployment });
    let mut wait = 2;
    match behaviour {
        Behaviour::Cancels => wait = 0,
        Behaviour::UsesAndTearsDown => {}
        Behaviour::LetsItExpire => body["ttlSeconds"] = json!(1),
        Behaviour::Dies => body["heartbeat"] = json!(true),
    }
    let key = format!("{:032x}", rng.random::<u128>());
    let path = format!("/v1/apps/shop/instances?wait={wait}");
    let mut instance = send_until_answered(apis, rng, "POST", &path, &key, body).await;
    callers.borrow_mut().accepted.push(id(&instance).to_owned());
    if behaviour == Behaviour::LetsItExpire {
        let id = id(&instance).to_owned();
        callers.borrow_mut().left_to_expire.insert(id);
    }
    if matches!(behaviour, Behaviour::LetsItExpire | Behaviour::Dies) {
        return;
    }

    let path = format!("/v1/instances/{}?wait=2", id(&instance));
    let accepted = Instant::now();
    while behaviour != Behaviour::Cancels && instance["status"] == "REQUESTED" {
        if accepted.elapsed() > crate::PATIENCE {
            callers.borrow_mut().stalled += 1;
            return;
        }
        instance = send_until_answered(apis, rng, "GET", &path, &key, Value::Null).await;
    }
    if instance["status"] == "UP_SUCCESS" {
        let is_own = instance["auth"]["headers"]["Authorization"]
            .as_str()
            .is_some_and(|login| login.ends_with(id(&instance)));
        let is_there = endpoint.has_rows_of(id(&instance));
        if !is_own || !is_there {
            callers.borrow_mut().wrong_hand_overs += 1;
        }
    }
    send_until_answered(apis, rng, "DELETE", &path, &key, Value::Null).await;
}
