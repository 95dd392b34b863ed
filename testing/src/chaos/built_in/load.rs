//! CI's side: callers who ask for an instance, sometimes add a row to it, and tear it down.

use std::cell::RefCell;
use std::time::Instant;

use futures_util::future::join_all;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::rig::Rig;
use crate::PATIENCE;
use crate::api::id;
use crate::chaos::plan::{Plan, Progress};
use crate::chaos::request::send_until_answered;

/// More than the calls that may run at once, since those of a killed worker wait for its lease.
const CALLERS: u64 = 32;

#[derive(Default)]
pub struct Callers {
    pub lifecycles: usize,
    /// The ids of the instances whose `up` failed, each with the error's code.
    pub failed_ups: Vec<(String, String)>,
    pub rows_added: usize,
    /// Instances that were up, and whose user was not in the database.
    pub wrong_hand_overs: usize,
}

/// Goes on until the last kill is over, so that each kill has an `up` to meet.
pub async fn run(rig: &Rig, plan: Plan, progress: &Progress) -> Callers {
    let callers = RefCell::new(Callers::default());
    let caller = async |number| {
        let mut rng = ChaCha8Rng::seed_from_u64(plan.seed << 16 | number);
        while progress.lifecycles.get() < plan.lifecycles || progress.faults.get() < plan.faults {
            progress.lifecycles.update(|count| count + 1);
            lifecycle(rig, &mut rng, &callers).await;
        }
    };
    join_all((0..CALLERS).map(caller)).await;
    callers.into_inner()
}

async fn lifecycle(rig: &Rig, rng: &mut ChaCha8Rng, callers: &RefCell<Callers>) {
    let apis = std::slice::from_ref(&rig.server.api);
    let key = format!("{:032x}", rng.random::<u128>());
    let body = json!({ "scenario": "standard" });
    let path = "/v1/apps/shop/instances?wait=2";
    let mut instance = send_until_answered(apis, rng, "POST", path, &key, body).await;
    let path = format!("/v1/instances/{}", id(&instance));
    let waiting = format!("{path}?wait=2");
    let asked = Instant::now();
    while instance["status"] == "REQUESTED" {
        assert!(asked.elapsed() < PATIENCE, "no outcome: {instance}");
        instance = send_until_answered(apis, rng, "GET", &waiting, &key, Value::Null).await;
    }
    callers.borrow_mut().lifecycles += 1;

    if instance["status"] != "UP_SUCCESS" {
        // A caller whose `up` has failed asks for no teardown, so the queue must see to it.
        let code = instance["lastError"]["code"].as_str().unwrap_or_default();
        let failure = (id(&instance).to_owned(), code.to_owned());
        callers.borrow_mut().failed_ups.push(failure);
        return;
    }
    if rng.random_bool(0.1) {
        let owner = instance["records"]["owner"]["id"].as_str().unwrap();
        if rig.app.place_order(owner).await {
            callers.borrow_mut().rows_added += 1;
        } else {
            callers.borrow_mut().wrong_hand_overs += 1;
        }
    }
    send_until_answered(
        apis,
        rng,
        "DELETE",
        &format!("{path}?wait=0"),
        &key,
        Value::Null,
    )
    .await;
}
