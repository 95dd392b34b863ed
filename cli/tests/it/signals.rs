//! A run that is cancelled or killed, on a real SDK backend.

use std::time::Duration;

use setpiece_testing::process::Signal;
use setpiece_testing::shop::{Sdk, Shop};
use setpiece_testing::{Act, Engine, Site, until_true};

use crate::serving;

const CAUGHT: [Signal; 3] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP];

/// A shop whose `up` is slow enough for a signal to land in it, with a server unless `embedded`.
async fn interrupt_runs(embedded: bool) {
    let mut site = Site::new(Engine::Sqlite).await;
    site.set("SETPIECE_HEARTBEAT_TIMEOUT", "6s");
    let shop = Shop::start(&site, Sdk::Node, &[("FACTORY_DELAY_MS", "300")]).await;
    site.ok(&format!("app add shop --url {}", shop.url())).await;
    let server = if embedded {
        None
    } else {
        Some(site.serve("").await)
    };
    let remote = futures_util::future::OptionFuture::from(
        server.as_ref().map(|server| Site::remote(&server.api)),
    )
    .await;
    let ci = remote.as_ref().unwrap_or(&site);
    let line = format!(
        "run standard --app shop {} -- echo started; exec sleep 60",
        shop.flags(ci)
    );

    let signals = CAUGHT
        .into_iter()
        .chain((!embedded).then_some(Signal::SIGKILL));
    for (signal, during_up) in signals.flat_map(|signal| [(signal, true), (signal, false)]) {
        let mut run = ci.start(&line);
        until_true("the first row is there", async || shop.rows().await > 0).await;
        if !during_up {
            run.until_logged("started").await;
        }
        if signal == Signal::SIGKILL {
            run.kill_group();
            until_true("the server has removed the rows", async || {
                shop.rows().await == 0
            })
            .await;
        } else {
            run.end_with(signal).await.exits(128 + signal as i32);
            assert_eq!(
                std::fs::read_dir(ci.path("tmp")).unwrap().count(),
                0,
                "the credentials' files are removed"
            );
        }
        assert_eq!(shop.rows().await, 0, "{signal} during up: {during_up}");
    }
}

#[tokio::test]
async fn no_signal_leaves_a_row_with_a_server() {
    interrupt_runs(false).await;
}

#[tokio::test]
async fn no_signal_leaves_a_row_when_embedded() {
    interrupt_runs(true).await;
}

#[tokio::test]
async fn teardown_does_not_wait_for_a_command_that_ignores_the_signal() {
    let (_site, endpoint, server) = serving(Engine::Sqlite, &[]).await;
    let ci = Site::remote(&server.api).await;
    let mut run = ci
        .start("run standard -- trap 'echo got it' TERM; echo started; until test -e done; do sleep 0.1; done; exit 5");
    run.until_logged("started").await;
    run.signal(Signal::SIGTERM);
    endpoint.until_empty().await;
    ci.write("done", "");
    run.output().await.exits(5).says("got it");
}

#[tokio::test]
async fn a_run_rides_out_a_servers_restart() {
    let (site, endpoint, mut server) =
        serving(Engine::Sqlite, &[("SETPIECE_HEARTBEAT_TIMEOUT", "6s")]).await;
    let ci = Site::remote(&server.api).await;
    let mut running =
        ci.start("run standard -- echo started; until test -e done; do sleep 0.1; done");
    running.until_logged("started").await;
    server.process.end_with(Signal::SIGKILL).await;
    let mut starting = ci.start("run standard -- true");
    starting.until_logged("Trying again for up to 150 s").await;
    // Longer than the heartbeats' time-out.
    tokio::time::sleep(Duration::from_secs(7)).await;

    let server = site
        .serve_at(server.port, server.api.token.as_ref().unwrap(), "")
        .await;
    starting.output().await.exits(0);
    let abandoned = server
        .api
        .ask(60, serde_json::json!({ "heartbeat": true }))
        .await
        .ok();
    server.api.until_status(&abandoned, "DOWN_SUCCESS").await;
    assert_eq!(endpoint.live().len(), 1);
    ci.write("done", "");
    running.output().await.exits(0);
    assert!(endpoint.live().is_empty());
}

#[tokio::test]
async fn the_next_command_sweeps_up_after_killed_ones() {
    let (mut site, endpoint) = Site::with_app(Engine::Sqlite).await;
    site.set("SETPIECE_HEARTBEAT_TIMEOUT", "6s")
        .ok(&format!(
            "deployment add default --url {} --max-concurrent 1",
            endpoint.url("sdk")
        ))
        .await;
    let mut running = site.start("run standard -- echo started; sleep 60");
    running.until_logged("started").await;
    endpoint.script("up", [Act::Hold]);
    let mut in_flight = site.start("up standard");
    endpoint.until_called("up", 2).await;
    let mut unsent = site.start("up standard");
    until_true("the third is stored", async || {
        site.json("ls").await.as_array().unwrap().len() == 3
    })
    .await;
    [&mut unsent, &mut in_flight, &mut running]
        .into_iter()
        .for_each(|process| process.kill_group());

    let states = async || {
        site.json("ls")
            .await
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{:?}", crate::state(it)))
            .collect::<Vec<_>>()
    };
    let expected = [
        ("DOWN_SUCCESS", Some("cancelled"), false),
        ("UP_FAILED", Some("worker_lost"), true),
        crate::DOWN,
    ]
    .map(|state| format!("{state:?}"));
    until_true("a detached sweep has settled all three", async || {
        states().await == expected
    })
    .await;
    assert_eq!((endpoint.calls("up").len(), endpoint.live().len()), (2, 1));
}
