//! A database that is locked, far away or short of bandwidth is slow, and is not taken for dead.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use setpiece_testing::api::id;
use setpiece_testing::endpoint::noise;
use setpiece_testing::live_run::LiveRun;
use setpiece_testing::process::Signal;
use setpiece_testing::slow_disk::SlowDisk;
use setpiece_testing::{Act, Api, Engine, Site, side_by_side};
use tokio::time::sleep;

use crate::{DOWN, UP, serving, state};

/// The shortest that Setpiece allows.
const SHORT_HEARTBEAT_TIMEOUT: (&str, &str) = ("SETPIECE_HEARTBEAT_TIMEOUT", "6s");

#[test]
fn locks_and_slow_links() {
    side_by_side!(
        the_scheduler_goes_on_after_a_table_lock(),
        a_table_lock_makes_a_server_unready_and_costs_no_run_its_data(),
        a_large_reply_crosses_a_capped_link_and_holds_up_no_one(),
        a_killed_run_is_torn_down_over_a_slow_link(),
    );
}

async fn the_scheduler_goes_on_after_a_table_lock() {
    let (mut site, endpoint) = Site::with_app(Engine::Postgres).await;
    let server = site.serve("--no-scheduler").await;
    let mut scheduler = site.spawn(site.command("setpiece-scheduler --cron").arg("* * * * * *"));
    scheduler.until_logged("the scheduler is ready").await;

    let lock = site.postgres().lock("instance").await;
    // The scheduler misses several of its ticks meanwhile.
    sleep(Duration::from_secs(8)).await;
    drop(lock);

    server.api.until_readyz(200).await;
    let brief = server.api.ask(60, json!({ "ttlSeconds": 1 })).await.ok();
    server.api.until_status(&brief, "DOWN_SUCCESS").await;
    assert!(endpoint.live().is_empty());
    assert_eq!(scheduler.exit_code(), None);
}

async fn a_table_lock_makes_a_server_unready_and_costs_no_run_its_data() {
    let (mut site, endpoint, server) = serving(Engine::Postgres, &[SHORT_HEARTBEAT_TIMEOUT]).await;
    let mut runs = Vec::new();
    for _ in 0..6 {
        runs.push(LiveRun::start(&server.api).await);
        // This spreads their heartbeats over the 2 s between two of them.
        sleep(Duration::from_millis(300)).await;
    }

    // `CREATE INDEX` takes this lock. Reads go on, and so do the renewals of leases.
    let lock = site.postgres().lock("instance IN SHARE MODE").await;
    sleep(Duration::from_secs(14)).await;
    let readyz_while_locked = server.api.readyz().await;
    drop(lock);

    server.api.until_readyz(200).await;
    until_heartbeats_are_judged(&server.api).await;
    let kept = runs.iter().filter(|run| endpoint.has_rows_of(&run.id));
    assert_eq!((readyz_while_locked, kept.count()), (503, 6));
    join_all(runs.into_iter().map(LiveRun::finish)).await;
}

async fn a_large_reply_crosses_a_capped_link_and_holds_up_no_one() {
    let (mut site, endpoint) = Site::with_app(Engine::Postgres).await;
    let link = site.proxy_to_postgres().await;
    let (name, value) = SHORT_HEARTBEAT_TIMEOUT;
    let server = site.set(name, value).serve("").await;
    let run = LiveRun::start(&server.api).await;

    // The reply takes about 8 s to store, which is longer than a small write or a heartbeat may take.
    link.cap(Some(500_000));
    let refs = json!({ "Shop": [{ "id": 1, "logo": noise(5_000_000) }] });
    let reply = json!({ "refsToken": "$TOKEN", "auth": {}, "refs": refs });
    endpoint.script("up", [Act::Reply(200, reply.to_string())]);
    let large = server.api.queue_up().await;
    endpoint.until_called("up", 2).await;
    let stored = server.api.until_status(&large, "UP_SUCCESS");
    let large = keep_working_during(&server.api, stored).await;

    assert!(large["refs"] == refs, "the reply was not stored whole");
    assert_eq!(state(&server.api.down(&large).await), DOWN);
    assert!(endpoint.has_rows_of(&run.id));
    run.finish().await;
}

async fn a_killed_run_is_torn_down_over_a_slow_link() {
    let (mut site, endpoint) = Site::with_app(Engine::Postgres).await;
    let link = site.proxy_to_postgres().await;
    let (name, value) = SHORT_HEARTBEAT_TIMEOUT;
    let server = site.set(name, value).serve("").await;
    let mut killed = LiveRun::start(&server.api).await;
    let alive = LiveRun::start(&server.api).await;

    link.delay(Duration::from_millis(100));
    // A new connection takes many round trips, and has to be made within the time limits too.
    link.close_connections();
    killed.kill();
    endpoint.until_removed(&killed.id).await;
    assert!(endpoint.has_rows_of(&alive.id));
    alive.finish().await;
}

#[tokio::test]
async fn a_key_is_rotated_over_a_slow_link_with_no_request_refused() {
    let (mut site, _endpoint, mut first) = serving(Engine::Postgres, &[]).await;
    let old_instances = join_all((0..400).map(|_| first.api.up())).await;
    first.process.end_with(Signal::SIGTERM).await;
    let old_key = site.env["SETPIECE_MASTER_KEY"].clone();
    site.set("SETPIECE_MASTER_KEY", "b2".repeat(32))
        .set("SETPIECE_OTHER_MASTER_KEYS", old_key);
    let link = site.proxy_to_postgres().await;
    let second = site.serve("").await;

    link.delay(Duration::from_millis(30));
    let rotation = second.api.post("/v1/keys/rotate", json!({}));
    let rotation = keep_working_during(&second.api, rotation).await;
    assert!(rotation["values"].as_u64() >= Some(400), "{rotation}");

    link.delay(Duration::ZERO);
    site.env.remove("SETPIECE_OTHER_MASTER_KEYS");
    let oldest = &old_instances[0];
    assert_eq!(site.json(&format!("show {}", id(oldest))).await, *oldest);
}

#[tokio::test]
async fn many_embedded_runs_share_a_home_on_a_slow_disk() {
    let (mut site, endpoint) = Site::with_app(Engine::Sqlite).await;
    let disk = SlowDisk::install(&mut site).await;
    site.set("SETPIECE_LOG", "warn");

    let runs = join_all((0..64).map(|_| site.run("run standard -- sleep 1"))).await;
    let failed: Vec<_> = runs.iter().filter(|run| run.code != 0).collect();
    assert!(failed.is_empty(), "{} failed: {failed:#?}", failed.len());
    assert_eq!((endpoint.calls("up").len(), endpoint.live().len()), (64, 0));
    assert!(disk.was_used());
}

/// Abandons an instance and waits for its teardown. By then, any older one that Setpiece takes for
/// abandoned has been torn down too.
async fn until_heartbeats_are_judged(api: &Api) {
    let abandoned = api.ask(60, json!({ "heartbeat": true })).await.ok();
    api.until_status(&abandoned, "DOWN_SUCCESS").await;
}

/// Makes and removes instances until `task` has ended. Fails if a single request is refused.
async fn keep_working_during<T>(api: &Api, task: impl Future<Output = T>) -> T {
    let has_ended = std::cell::Cell::new(false);
    let watched = async {
        let result = task.await;
        has_ended.set(true);
        result
    };
    let working = async {
        while !has_ended.get() {
            let instance = api.up().await;
            assert_eq!(state(&instance), UP);
            assert_eq!(state(&api.down(&instance).await), DOWN);
            sleep(Duration::from_millis(100)).await;
        }
    };
    let (result, ()) = tokio::join!(watched, working);
    result
}
