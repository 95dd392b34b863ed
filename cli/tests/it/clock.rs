//! The database's clock is stepped, as by NTP or by a failover to a machine with another time.

use serde_json::json;
use setpiece_testing::api::id;
use setpiece_testing::clock::Clock;
use setpiece_testing::live_run::LiveRun;
use setpiece_testing::{Act, Api, Engine, Site, side_by_side, until_true};

use crate::{UP, state};

const HOUR: i64 = 3_600;

#[test]
fn steps_of_an_hour() {
    side_by_side!(
        work_goes_on_when_the_clock_steps_back_and_forth(Engine::Postgres),
        work_goes_on_when_the_clock_steps_back_and_forth(Engine::Sqlite),
    );
}

async fn work_goes_on_when_the_clock_steps_back_and_forth(engine: Engine) {
    let (mut site, endpoint) = Site::with_app(engine).await;
    let url = endpoint.url("probe");
    site.ok(&format!("deployment add probe --url {url}")).await;
    let clock = site.fake_clock().await;
    let server = site.set("SETPIECE_HEARTBEAT_TIMEOUT", "6s").serve("").await;
    let api = &server.api;
    let alive = LiveRun::start(api).await;
    let mut killed = LiveRun::start(api).await;

    // Each of these leaves a time in the database that the step puts an hour into the future: the
    // next try of a `down`, the pause after a failed `up`, and a run's last heartbeat.
    let retried = api.up().await;
    endpoint.rule(|call| match call.action.as_str() {
        "down" => Act::Refuse(500, "not now".into()),
        _ => Act::Answer,
    });
    api.ask_down(&retried, 0).await;
    endpoint.until_called("down", 1).await;
    endpoint.script("up", [Act::Refuse(503, "Service Unavailable".into())]);
    assert_eq!(api.up().await["status"], "UP_FAILED");
    killed.kill();

    step(&clock, -HOUR, api).await;
    endpoint.rule(|_| Act::Answer);
    assert_eq!(state(&api.up().await), UP);
    let brief = api.ask(60, json!({ "ttlSeconds": 1 })).await.ok();
    endpoint.until_removed(id(&retried)).await;
    endpoint.until_removed(&killed.id).await;
    endpoint.until_removed(id(&brief)).await;
    assert!(endpoint.has_rows_of(&alive.id));

    // Now the live run's last heartbeat seems an hour old.
    step(&clock, HOUR, api).await;
    let abandoned = api.ask(60, json!({ "heartbeat": true })).await.ok();
    api.until_status(&abandoned, "DOWN_SUCCESS").await;
    assert!(endpoint.has_rows_of(&alive.id));
    alive.finish().await;
}

/// Steps the clock, and waits until the server goes by the new time. It asks on a deployment of its
/// own, so that it changes nothing about the other.
async fn step(clock: &Clock, seconds: i64, api: &Api) {
    clock.step(seconds);
    until_true("the server has noticed the step", async || {
        let probe = api.ask(0, json!({ "deployment": "probe" })).await.ok();
        let error = clock.seconds_until(&probe["requestedAt"]);
        error.abs() < HOUR / 2
    })
    .await;
}
