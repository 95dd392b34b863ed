use setpiece_testing::process::Signal;
use setpiece_testing::{Engine, Site};

#[tokio::test]
async fn a_worker_checks_its_flags_and_ends_cleanly_on_sigterm() {
    let site = Site::new(Engine::Sqlite).await;
    site.run("setpiece-worker --queues sideways")
        .await
        .exits(2)
        .says("up, down");
    site.run("setpiece-worker --concurrency 0").await.exits(2);
    site.worker("--queues Down")
        .await
        .end_with(Signal::SIGTERM)
        .await
        .exits(0);
}
