//! A caller that gets SIGKILL, after which no one runs another command.

use std::io::Read;
use std::process::Stdio;
use std::time::{Duration, Instant};

use setpiece_testing::process::Signal;
use setpiece_testing::{Act, Endpoint, Engine, Site, serve, until_true};

use crate::serving;

/// Far below the heartbeat time-out, so that it is not expiry that removes the data.
const SOON: Duration = Duration::from_secs(20);

fn credential_files(site: &Site) -> usize {
    std::fs::read_dir(site.path("tmp")).unwrap().count()
}

async fn kill_a_run(site: &Site, endpoint: &Endpoint) {
    let mut run = site.start("run standard -- echo started; sleep 60");
    run.until_logged("started").await;
    assert_eq!((endpoint.live().len(), credential_files(site)), (1, 2));

    let killed_at = Instant::now();
    run.kill_group();
    endpoint.until_empty().await;
    assert_eq!(credential_files(site), 0);
    assert!(killed_at.elapsed() < SOON);
}

#[tokio::test]
async fn a_killed_embedded_run_leaves_no_data_and_no_files() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    kill_a_run(&site, &endpoint).await;
}

#[tokio::test]
async fn a_killed_run_with_a_server_leaves_no_data_and_no_files() {
    let (_site, endpoint, server) = serving(Engine::Sqlite, &[]).await;
    kill_a_run(&Site::remote(&server.api).await, &endpoint).await;
}

#[tokio::test]
async fn a_teardown_that_was_in_flight_is_sent_again_without_holding_the_output_open() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    endpoint.script("down", [Act::Hold, Act::Hold]);
    let mut command = site.command("run standard -- true");
    let (mut output, writer) = std::io::pipe().unwrap();
    command.stdin(Stdio::null());
    command.stdout(writer.try_clone().unwrap()).stderr(writer);
    let mut run = command.spawn().unwrap();
    drop(command);
    endpoint.until_called("down", 1).await;
    run.kill().unwrap();
    run.wait().unwrap();

    endpoint.until_called("down", 2).await;
    // The watcher is still waiting for the endpoint's answer.
    let reading_since = Instant::now();
    output.read_to_end(&mut Vec::new()).unwrap();
    assert!(reading_since.elapsed() < SOON);
    endpoint.release();
    until_true("the teardown is stored", async || {
        site.json("ls").await[0]["status"] == "DOWN_SUCCESS"
    })
    .await;
}

#[tokio::test]
async fn a_killed_contract_leaves_no_data() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    let (called, mut calls) = tokio::sync::mpsc::unbounded_channel();
    let never_answer = move || {
        called.send(()).unwrap();
        std::future::pending::<()>()
    };
    let app = serve(axum::Router::new().fallback(never_answer)).await;
    site.write("t.yaml", "name: t\nsteps:\n  - {path: /, expect: 200}\n");
    let mut run = site.start(&format!(
        "contract run t.yaml --scenario standard --base-url {app}"
    ));
    until_true("the step is sent", async || calls.try_recv().is_ok()).await;
    assert_eq!(endpoint.live().len(), 1);

    run.end_with(Signal::SIGKILL).await;
    endpoint.until_empty().await;
}
