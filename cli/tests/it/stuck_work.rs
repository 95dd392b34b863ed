//! Work that is stuck shows in `doctor` and in the metrics.

use serde_json::Value;
use setpiece_testing::{Api, Engine, Site, on_both_databases, until_true};

on_both_databases!(
    a_missing_scheduler_and_overdue_expiry_are_reported,
    the_oldest_waiting_up_has_an_age,
);

async fn a_missing_scheduler_and_overdue_expiry_are_reported(engine: Engine) {
    let (site, endpoint) = Site::with_app(engine).await;
    let server = site.serve("--no-scheduler").await;
    let remote = Site::remote(&server.api).await;
    server
        .api
        .ask(60, serde_json::json!({ "ttlSeconds": 1 }))
        .await
        .ok();
    until_true("expiry is overdue", async || {
        metric(&server.api, "oldest_overdue_seconds").await > 0
    })
    .await;
    assert_eq!(metric(&server.api, "scheduler_missing").await, 1);
    remote
        .run("doctor")
        .await
        .exits(1)
        .says("setpiece-scheduler");

    site.ok("setpiece-scheduler --once").await;
    endpoint.until_empty().await;
    assert_eq!(metric(&server.api, "oldest_overdue_seconds").await, 0);
    assert_eq!(metric(&server.api, "scheduler_missing").await, 0);
    remote.ok("doctor").await;
}

async fn the_oldest_waiting_up_has_an_age(engine: Engine) {
    let (site, _endpoint) = Site::with_app(engine).await;
    let server = site.serve("--no-worker").await;
    assert_eq!(metric(&server.api, "oldest_up_seconds").await, 0);
    let waiting = server.api.queue_up().await;
    until_true("the up has an age", async || {
        metric(&server.api, "oldest_up_seconds").await > 0
    })
    .await;
    let _worker = site.worker("").await;
    server.api.until_status(&waiting, "UP_SUCCESS").await;
    assert_eq!(metric(&server.api, "oldest_up_seconds").await, 0);
}

#[tokio::test]
async fn doctor_fails_on_a_scheduler_that_has_died_and_on_long_overdue_expiry() {
    let (mut site, _endpoint) = Site::with_app(Engine::Postgres).await;
    let server = site.serve("--no-scheduler").await;
    let remote = Site::remote(&server.api).await;
    site.ok("setpiece-scheduler --once").await;
    server.api.up().await;
    remote.ok("doctor").await;
    let three_hours_later = "UPDATE instance SET expires_at = expires_at - 10800000;
        UPDATE next_sweep SET due_at = due_at - 10800000";
    site.postgres().sql(three_hours_later).await;
    remote
        .run("doctor")
        .await
        .exits(1)
        .says("none is sweeping")
        .says("has been overdue since");
}

#[tokio::test]
async fn every_example_alert_is_about_a_metric_that_exists() {
    let (site, _endpoint) = Site::with_app(Engine::Sqlite).await;
    site.ok("pool set standard --size 1").await;
    let page = metrics(&site.serve("").await.api).await;
    let alerts = include_str!("../../../deploy/alerts.yml");
    let words = alerts.split(|letter: char| !letter.is_ascii_lowercase() && letter != '_');
    let names: Vec<_> = words.filter(|word| word.starts_with("setpiece_")).collect();
    assert!(names.len() > 10);
    for name in names {
        assert!(page.contains(&format!("\n{name}")), "{name}");
    }
}

async fn metrics(api: &Api) -> String {
    api.send("GET", "/metrics", Value::Null).await.text
}

async fn metric(api: &Api, name: &str) -> i64 {
    let page = metrics(api).await;
    let value = page
        .lines()
        .find_map(|line| line.strip_prefix(&format!("setpiece_{name} ")));
    value
        .unwrap_or_else(|| panic!("no {name} in {page}"))
        .parse()
        .unwrap()
}
