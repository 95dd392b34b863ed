//! A caller that has to wait: for a rate limit, for a worker, or on a slow link.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;
use setpiece_testing::process::Signal;
use setpiece_testing::site::recipe;
use setpiece_testing::{Act, Endpoint, Engine, Site, until_true};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};

use crate::serving;

fn too_many_requests() -> Act {
    Act::Refuse(429, "slow down".into())
}

#[tokio::test]
async fn a_429_is_waited_out_with_a_new_instance() {
    let (site, endpoint) = (Site::new(Engine::Sqlite).await, Endpoint::start().await);
    site.write("recipes.json", json!([recipe("standard")]).to_string());
    endpoint.script("discover", [too_many_requests()]);
    endpoint.script("up", [too_many_requests()]);
    let url = endpoint.url("sdk");
    let line = format!("run standard --url {url} --recipes recipes.json -- echo ran");
    site.ok(&line).await.says("Asking again").says("ran");

    assert_eq!(endpoint.calls("up").len(), 2);
    assert_eq!(endpoint.repeated_ups(), 0);
    assert!(endpoint.live().is_empty());
}

#[tokio::test]
async fn a_signal_ends_the_wait_for_a_rate_limit() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    endpoint.script("up", vec![too_many_requests(); 5]);
    let mut up = site.start("up standard");
    up.until_logged("Asking again").await;
    up.end_with(Signal::SIGTERM).await.exits(143);
}

#[tokio::test]
async fn a_caller_is_told_when_no_worker_is_alive() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    let server = site.serve("--no-worker").await;
    let ci = Site::remote(&server.api).await;
    let mut run = ci.start("run standard -- true");
    run.until_logged("no worker is alive to send `up`").await;

    let _worker = site.worker("").await;
    run.output().await.exits(0);
    assert!(endpoint.live().is_empty());
}

#[tokio::test]
async fn heartbeats_get_through_a_link_that_is_slower_than_their_interval() {
    let (_site, _endpoint, server) = serving(Engine::Sqlite, &[]).await;
    let link = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut ci = Site::remote(&server.api).await;
    ci.set(
        "SETPIECE_URL",
        format!("http://{}", link.local_addr().unwrap()),
    );
    let delivered = Arc::new(AtomicUsize::new(0));
    tokio::spawn(delay_heartbeats(link, server.port, delivered.clone()));

    let mut run = ci.start("run standard -- until test -e done; do sleep 0.1; done");
    until_true("two heartbeats have got through", async || {
        delivered.load(Ordering::Relaxed) >= 2
    })
    .await;
    ci.write("done", "");
    run.output().await.exits(0);
}

/// Holds each heartbeat for 5 s, and delivers it only if its sender is still waiting by then.
async fn delay_heartbeats(link: TcpListener, server_port: u16, delivered: Arc<AtomicUsize>) {
    while let Ok((mut caller, _)) = link.accept().await {
        let delivered = delivered.clone();
        tokio::spawn(async move {
            let mut start = [0; 128];
            caller.peek(&mut start).await?;
            if String::from_utf8_lossy(&start).contains("/heartbeat") {
                tokio::time::sleep(Duration::from_secs(5)).await;
                let readiness = caller.ready(tokio::io::Interest::READABLE).await?;
                if readiness.is_read_closed() {
                    return Ok((0, 0));
                }
                delivered.fetch_add(1, Ordering::Relaxed);
            }
            let mut server = TcpStream::connect(("127.0.0.1", server_port)).await?;
            copy_bidirectional(&mut caller, &mut server).await
        });
    }
}
