//! Kills workers and the endpoint while an `up` is under way, and starts them again.

use std::collections::BTreeMap;
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tokio::time::sleep;

use super::rig::Rig;
use crate::chaos::plan::{Plan, Progress};
use crate::process::{Process, Signal};
use crate::until_true;

/// The processes that are killed.
pub struct Victims {
    pub endpoint: Process,
    pub workers: [Process; 2],
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kill {
    Worker,
    Endpoint,
    /// Both workers and the endpoint, as when their machine is lost.
    All,
}

/// Gives how many there were of each kind.
pub async fn inflict(
    rig: &Rig,
    victims: &mut Victims,
    plan: Plan,
    progress: &Progress,
) -> BTreeMap<String, usize> {
    let mut rng = ChaCha8Rng::seed_from_u64(plan.seed);
    let mut counts = BTreeMap::new();
    let kinds = [Kill::Endpoint, Kill::Worker, Kill::All];
    for (number, kill) in kinds.into_iter().cycle().take(plan.faults).enumerate() {
        while !progress.is_fault_due(plan, number) {
            sleep(Duration::from_millis(20)).await;
        }
        until_true("an `up` is under way", async || {
            rig.app.is_an_up_under_way().await
        })
        .await;
        let workers = match kill {
            Kill::Worker => vec![rng.random_range(0..2)],
            Kill::Endpoint => vec![],
            Kill::All => vec![0, 1],
        };
        for &worker in &workers {
            victims.workers[worker].signal(Signal::SIGKILL);
        }
        if kill != Kill::Worker {
            victims.endpoint.end_with(Signal::SIGKILL).await;
            sleep(Duration::from_millis(rng.random_range(0..500))).await;
            victims.endpoint = rig.start_endpoint().await;
        }
        for worker in workers {
            victims.workers[worker] = rig.start_worker().await;
        }
        *counts.entry(format!("{kill:?}")).or_default() += 1;
        progress.faults.set(number + 1);
    }
    counts
}
