use serde_json::json;
use setpiece_testing::process::Signal;
use setpiece_testing::{Engine, Site, on_both_databases, until_true};

on_both_databases!(the_scheduler_queues_teardowns_once_or_on_a_schedule);

async fn the_scheduler_queues_teardowns_once_or_on_a_schedule(engine: Engine) {
    let (site, endpoint) = Site::with_app(engine).await;
    let server = site.serve("--no-scheduler").await;
    let (first, lasting) = (
        server.api.ask(60, json!({ "ttlSeconds": 1 })).await.ok(),
        server.api.up().await,
    );
    until_true("a sweep expires it", async || {
        site.ok("setpiece-scheduler --once")
            .await
            .stderr
            .contains("expired=1")
    })
    .await;
    server.api.until_status(&first, "DOWN_SUCCESS").await;

    let mut scheduler = site.spawn(
        site.command("setpiece-scheduler")
            .args(["--cron", "* * * * * *"]),
    );
    server
        .api
        .until_status(
            &server.api.ask(60, json!({ "ttlSeconds": 1 })).await.ok(),
            "DOWN_SUCCESS",
        )
        .await;
    scheduler.end_with(Signal::SIGTERM).await.exits(0);
    assert_eq!(json!(endpoint.live()), json!([lasting["id"]]));
}
