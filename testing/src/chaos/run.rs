//! One run of the fault suite, from set-up to verdict.

use std::time::{Duration, Instant};

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::faults::Cluster;
use super::load;
use super::plan::{DEPLOYMENTS, Plan, Progress};
use super::verdict::Verdict;
use crate::{Act, Api, Engine, PATIENCE, Site};

pub async fn run(engine: Engine, plan: Plan) -> Verdict {
    let started = Instant::now();
    let (mut site, endpoint) = Site::with_app(engine).await;
    site.set("SETPIECE_LOG", "info")
        .set("SETPIECE_UP_TIMEOUT", "2s")
        .set("SETPIECE_LATE_REPLY_WINDOW", "10s")
        .set("SETPIECE_DOWN_TIMEOUT", "2s");
    site.set("SETPIECE_HEARTBEAT_TIMEOUT", "10s");
    for (name, limit) in DEPLOYMENTS {
        site.ok(&format!(
            "deployment add {name} --url {} --max-concurrent {limit} --header-env x-bypass=BYPASS",
            endpoint.url(name)
        ))
        .await;
    }
    site.ok("pool set standard --deployment middle --size 20 --max-age 20s")
        .await;
    let token = site.token("--role admin").await;
    let postgres = site.postgres.take();
    let cluster = Cluster::start(&site, postgres, &token).await;

    endpoint.ledger().keeps_details = false;
    let mut rng = ChaCha8Rng::seed_from_u64(plan.seed);
    endpoint.rule(move |_| misbehave(&mut rng));
    let progress = Progress::default();
    let (mut callers, ()) = tokio::join!(
        load::run(&cluster.apis, &endpoint, plan, &progress),
        cluster.inject_faults(plan, &progress)
    );

    endpoint.rule(|_| Act::Answer);
    let api = &cluster.apis[0];
    let settling = async {
        while !is_settled(api).await {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    if tokio::time::timeout(PATIENCE, settling).await.is_err() {
        callers.stalled += 1;
    }

    let mut verdict = Verdict::reach(api, &endpoint, &callers, &cluster.record.take()).await;
    let postgres = cluster.postgres.lock().await.take();
    drop(cluster);
    site.postgres = postgres;
    verdict.files_with_secrets = site.files_with_secrets().len();
    verdict.seconds = started.elapsed().as_secs();
    verdict
}

/// Empties the pool, and says whether all work has ended.
async fn is_settled(api: &Api) -> bool {
    let no_pool = json!({ "size": 0, "deployment": "middle" }).to_string();
    let emptied = api
        .try_send("PUT", "/v1/apps/shop/pools/standard", &[], no_pool)
        .await;
    if !emptied.is_ok_and(|reply| reply.status == 200) {
        return false;
    }
    for status in ["REQUESTED", "UP_SUCCESS"] {
        let instances = api.try_get(&format!("/v1/instances?status={status}")).await;
        if instances != Some(json!([])) {
            return false;
        }
    }
    match api.try_get("/v1/status").await {
        Some(status) => status["teardowns"] == 0 && status["runningCalls"] == 0,
        None => false,
    }
}

/// About one call in a hundred goes wrong.
fn misbehave(rng: &mut ChaCha8Rng) -> Act {
    match rng.random_range(0..5_000) {
        0..1 => Act::Hold,
        1..5 => Act::Delay(Duration::from_millis(rng.random_range(2_000..4_000))),
        5..15 => Act::Reset,
        15..23 => Act::error(500, "INTERNAL_ERROR", "a factory threw"),
        23..29 => Act::Refuse(503, "<html>Service Unavailable</html>".into()),
        29..35 => Act::Reply(502, "<html>Bad Gateway</html>".into()),
        35..43 => Act::Reply(200, "\u{0}garbage".into()),
        43..50 => Act::Reply(200, r#"{"refsToken":"$TOKEN","refs":{"cut off"#.into()),
        50..150 => Act::Delay(Duration::from_millis(rng.random_range(50..400))),
        _ => Act::Delay(Duration::from_millis(rng.random_range(0..6))),
    }
}
