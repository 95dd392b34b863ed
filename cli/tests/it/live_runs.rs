//! A run that is alive keeps its data.

use std::time::Duration;

use setpiece_testing::process::Signal;
use setpiece_testing::{Act, Engine, Site, until_true};

use crate::serving;

#[tokio::test]
async fn a_paused_embedded_run_keeps_its_data_beside_a_server_and_a_sweep() {
    let (site, endpoint, _server) =
        serving(Engine::Sqlite, &[("SETPIECE_HEARTBEAT_TIMEOUT", "6s")]).await;
    let mut run =
        site.start("run standard -- echo started; while [ ! -e done ]; do sleep 0.1; done");
    run.until_logged("started").await;
    run.signal(Signal::SIGSTOP);
    tokio::time::sleep(Duration::from_secs(12)).await;
    site.ok("sweep").await;
    assert_eq!(endpoint.live().len(), 1);

    run.signal(Signal::SIGCONT);
    site.write("done", "");
    run.output().await.exits(0);
    assert!(endpoint.live().is_empty());
    let marks = std::fs::read_dir(site.path("home/setpiece.db.alive")).unwrap();
    assert_eq!(marks.count(), 0);
}

#[tokio::test]
async fn by_default_a_run_may_be_cut_off_for_longer_than_it_retries() {
    let (mut site, endpoint, server) = serving(Engine::Postgres, &[]).await;
    let fields = serde_json::json!({ "heartbeat": true });
    server.api.ask(60, fields).await.ok();
    let overdue_at = async || server.api.get("/v1/status").await["oldestOverdueAt"].clone();
    site.postgres()
        .sql("UPDATE instance SET heartbeat_at = heartbeat_at - 95000")
        .await;
    assert!(overdue_at().await.is_null());
    site.postgres()
        .sql("UPDATE instance SET heartbeat_at = heartbeat_at - 30000")
        .await;
    assert!(overdue_at().await.is_string() || endpoint.live().is_empty());
}

#[tokio::test]
async fn a_server_that_is_stopping_answers_until_its_calls_have_ended() {
    let (_site, endpoint, mut server) = serving(Engine::Sqlite, &[]).await;
    let remote = Site::remote(&server.api).await;
    endpoint.script("up", [Act::Hold]);
    let waiting = server.api.queue_up().await;
    endpoint.until_called("up", 1).await;
    server.process.signal(Signal::SIGTERM);
    until_true("the server is not ready", async || {
        server
            .api
            .send("GET", "/readyz", serde_json::Value::Null)
            .await
            .status
            == 503
    })
    .await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    let shown = remote
        .json(&format!("show {}", setpiece_testing::api::id(&waiting)))
        .await;
    assert_eq!(shown["status"], "REQUESTED");
    endpoint.release();
    server.process.output().await.exits(0);
}
