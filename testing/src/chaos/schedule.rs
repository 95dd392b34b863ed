//! When each fault comes.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tokio::time::sleep;

use super::cluster::Cluster;
use super::faults::{Fault, Kind};
use super::plan::{Plan, Progress};
use crate::Engine;

/// Faults overlap. The deck of kinds is gone through once before it is shuffled again.
pub async fn inject_faults(cluster: &Cluster<'_>, engine: Engine, plan: Plan, progress: &Progress) {
    let mut rng = ChaCha8Rng::seed_from_u64(plan.seed ^ u64::MAX);
    let mut deck = Kind::deck(engine);
    let mut under_way = FuturesUnordered::new();
    for number in 0..plan.faults {
        let round = number / deck.len();
        let place = number % deck.len();
        if place == 0 {
            deck.shuffle(&mut rng);
        }
        let fault = Fault::draw(deck[place], round, cluster, &mut rng);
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
        cluster.restart_ended();
        under_way.push(fault.inflict());
        progress.faults.set(number + 1);
    }
    while under_way.next().await.is_some() {}
    cluster.restart_ended();
}
