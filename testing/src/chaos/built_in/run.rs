//! One run against the built-in endpoint, from set-up to verdict.

use std::time::Instant;

use super::kills::{self, Victims};
use super::load;
use super::rig::Rig;
use super::verdict::Verdict;
use crate::Engine;
use crate::chaos::plan::{Plan, Progress};

pub async fn run(engine: Engine, plan: Plan) -> Verdict {
    let started = Instant::now();
    let (rig, endpoint) = Rig::start(engine).await;
    let mut victims = Victims {
        endpoint,
        workers: [rig.start_worker().await, rig.start_worker().await],
    };
    let progress = Progress::default();
    let (callers, kills) = tokio::join!(
        load::run(&rig, plan, &progress),
        kills::inflict(&rig, &mut victims, plan, &progress)
    );
    rig.until_idle().await;

    let mut verdict = Verdict::of(&rig).await;
    verdict.add_callers(&rig, callers).await;
    verdict.kills = kills;
    verdict.seconds = started.elapsed().as_secs();
    verdict
}
