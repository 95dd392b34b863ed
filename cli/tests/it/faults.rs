//! Processes and databases that die, freeze or lose touch.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use setpiece_testing::chaos::{self, Plan, built_in};
use setpiece_testing::process::Signal;
use setpiece_testing::{Act, Engine, Site, on_both_databases, postgres, sqlite, until_true};

use crate::{DOWN, UP, serving, state};

on_both_databases!(
    a_dead_workers_downs_resume_and_its_ups_are_flagged,
    run_asks_once_more_when_a_worker_dies,
    sigterm_drains,
    the_guarantees_hold_under_a_mix_of_faults,
);

async fn a_dead_workers_downs_resume_and_its_ups_are_flagged(engine: Engine) {
    let (site, endpoint) = Site::with_app(engine).await;
    let (server, mut worker) = (site.serve("--no-worker").await, site.worker("").await);
    let going = server.api.up().await;
    endpoint.script("up", [Act::Hold]);
    endpoint.script("down", [Act::Hold]);
    // The `up` is asked for before the deployment moves, and sent after.
    worker.end_with(Signal::SIGTERM).await;
    let coming = server.api.queue_up().await;
    site.ok(&format!(
        "deployment add default --url {}",
        endpoint.url("moved")
    ))
    .await;
    let mut worker = site.worker("").await;
    server.api.ask_down(&going, 0).await;
    tokio::join!(
        endpoint.until_called("up", 2),
        endpoint.until_called("down", 1)
    );
    worker.end_with(Signal::SIGKILL).await;

    let _next = site.worker("").await;
    assert_eq!(
        state(&server.api.until_status(&coming, "UP_FAILED").await),
        ("UP_FAILED", Some("worker_lost"), true)
    );
    server.api.until_status(&going, "DOWN_SUCCESS").await;
    assert_eq!(
        (endpoint.calls("up").len(), endpoint.calls("down").len()),
        (2, 2)
    );
    let leak = &site.json("leaks").await[0];
    assert_eq!(
        json!([endpoint.live(), endpoint.url("moved")]),
        json!([[leak["testRunId"]], leak["url"]])
    );
    assert_eq!(
        leak["resolvedVariables"]["login"],
        endpoint.calls("up")[1].body["create"]["User"][0]["email"]
    );
}

async fn run_asks_once_more_when_a_worker_dies(engine: Engine) {
    let (site, endpoint) = Site::with_app(engine).await;
    let (server, mut worker) = (site.serve("--no-worker").await, site.worker("").await);
    endpoint.script("up", [Act::Hold]);
    let ci = Site::remote(&server.api).await;
    let mut run = ci.start("run standard -- echo ran");
    endpoint.until_called("up", 1).await;
    worker.end_with(Signal::SIGKILL).await;
    let _next = site.worker("").await;
    run.output()
        .await
        .exits(0)
        .says("ran")
        .says("Asking once more");
    assert_eq!(
        (
            endpoint.calls("up").len(),
            endpoint.repeated_ups(),
            endpoint.live().len()
        ),
        (2, 0, 1)
    );
}

async fn sigterm_drains(engine: Engine) {
    let (site, endpoint, mut server) = serving(engine, &[]).await;
    endpoint.script("up", [Act::Hold]);
    let stop_during_the_call = async {
        endpoint.until_called("up", 1).await;
        server.process.signal(Signal::SIGTERM);
        server.process.until_logged("stopping").await;
        endpoint.release();
    };
    let (up, ()) = tokio::join!(server.api.up(), stop_during_the_call);
    assert_eq!(state(&up), UP);
    server.process.output().await.exits(0);
    site.ok("down --deployment default").await;
    assert!(endpoint.live().is_empty());
}

async fn the_guarantees_hold_under_a_mix_of_faults(engine: Engine) {
    let verdict = chaos::run(
        engine,
        Plan {
            seed: 1,
            lifecycles: 1_500,
            faults: 15,
        },
    )
    .await;
    assert!(
        verdict.is_clean() && verdict.lifecycles == 1_500,
        "{verdict:#?}"
    );

    // A clean verdict says little unless the faults were really met.
    let kinds = if engine == Engine::Postgres { 13 } else { 7 };
    assert_eq!(verdict.faults.len(), kinds, "{verdict:#?}");
    assert!(
        verdict.live_runs > 0 && !verdict.error_pages.is_empty(),
        "{verdict:#?}"
    );
}

#[tokio::test]
async fn the_built_in_endpoint_leaks_nothing_though_it_and_the_workers_are_killed_during_up() {
    let plan = Plan {
        seed: 1,
        lifecycles: 150,
        faults: 3,
    };
    let verdict = built_in::run(Engine::Sqlite, plan).await;
    assert!(verdict.is_clean(), "{verdict:#?}");

    // A clean verdict says little unless the kills really met an `up`.
    for code in ["worker_lost", "connection_lost"] {
        assert!(verdict.failed_ups.contains_key(code), "{verdict:#?}");
    }
}

#[tokio::test]
async fn the_verdict_on_the_built_in_endpoint_sees_rows_that_are_left_and_rows_that_are_lost() {
    let (rig, _endpoint) = built_in::Rig::start(Engine::Sqlite).await;
    let _worker = rig.start_worker().await;
    let instance = rig.server.api.up().await;
    let left = built_in::Verdict::of(&rig).await;
    assert_eq!(
        (left.is_clean(), left.rows_left, left.live_in_journal),
        (false, 6, 1)
    );

    rig.server.api.down(&instance).await;
    assert!(built_in::Verdict::of(&rig).await.is_clean());
    rig.app.sql("DELETE FROM orders").await;
    let lost = built_in::Verdict::of(&rig).await;
    assert_eq!((lost.is_clean(), lost.older_rows_lost), (false, 1));
}

#[tokio::test]
async fn a_frozen_worker_hands_in_its_token_and_carries_on() {
    let (site, endpoint) = Site::with_app(Engine::Postgres).await;
    let (server, mut worker) = (site.serve("--no-worker").await, site.worker("").await);
    endpoint.script("up", [Act::Hold]);
    let instance = server.api.queue_up().await;
    endpoint.until_called("up", 1).await;
    worker.signal(Signal::SIGSTOP);
    endpoint.release();
    assert_eq!(
        server.api.until_status(&instance, "UP_FAILED").await["possibleLeak"],
        true
    );

    worker.signal(Signal::SIGCONT);
    assert_eq!(
        server.api.until_status(&instance, "DOWN_SUCCESS").await["possibleLeak"],
        false
    );
    assert!(endpoint.live().is_empty());
    assert_eq!(state(&server.api.up().await), UP);
}

#[tokio::test]
async fn a_database_outage_ends_no_process_and_loses_no_reply() {
    let (mut site, endpoint) = Site::with_app(Engine::Postgres).await;
    site.set("SETPIECE_HEARTBEAT_TIMEOUT", "8s");
    let (mut server, mut worker) = (site.serve("--no-worker").await, site.worker("").await);
    let ci = Site::remote(&server.api).await;
    let mut run = ci.start("run standard -- echo started; until test -e done; do sleep 0.1; done");
    run.until_logged("started").await;
    endpoint.script("up", [Act::Hold]);
    let in_flight = server.api.queue_up().await;
    endpoint.until_called("up", 2).await;

    site.postgres().crash();
    endpoint.release();
    until_true("the server is not ready", async || {
        server.api.send("GET", "/readyz", Value::Null).await.status == 503
    })
    .await;
    server
        .api
        .ask(0, json!({}))
        .await
        .is_refused(503, "database_unavailable");
    assert_eq!(server.api.get("/healthz").await["ok"], true);
    // By now it has lasted longer than a lease and a heartbeat's time-out.
    site.postgres().restart().await;

    assert_eq!(
        state(&server.api.until_status(&in_flight, "UP_SUCCESS").await),
        UP
    );
    let abandoned = server.api.ask(60, json!({ "heartbeat": true })).await.ok();
    server.api.until_status(&abandoned, "DOWN_SUCCESS").await;
    assert_eq!(
        endpoint.live().len(),
        2,
        "heartbeats have been judged since, and the live run's data is still there"
    );
    ci.write("done", "");
    run.output().await.exits(0);
    assert_eq!(
        (
            server.process.exit_code(),
            worker.exit_code(),
            endpoint.live().len()
        ),
        (None, None, 1)
    );
}

#[tokio::test]
async fn a_worker_that_must_exit_with_no_database_sends_down_from_memory() {
    let (mut site, endpoint, mut server) = serving(Engine::Postgres, &[]).await;
    endpoint.script("up", [Act::Hold]);
    server.api.queue_up().await;
    endpoint.until_called("up", 1).await;
    site.postgres().crash();
    endpoint.release();
    server
        .process
        .end_with(Signal::SIGTERM)
        .await
        .says("torn down from memory");
    assert!(endpoint.live().is_empty());
}

#[tokio::test]
async fn connections_that_go_silent_are_replaced() {
    let (mut site, endpoint) = Site::with_app(Engine::Postgres).await;
    let proxy = site.proxy_to_postgres().await;
    let server = site.serve("").await;
    endpoint.script("up", [Act::Hold]);
    let instance = server.api.queue_up().await;
    endpoint.until_called("up", 1).await;
    proxy.silence();
    endpoint.release();
    assert_eq!(
        state(&server.api.until_status(&instance, "UP_SUCCESS").await),
        UP
    );
}

#[tokio::test]
async fn a_locked_sqlite_file_loses_nothing() {
    let (site, endpoint, server) = serving(Engine::Sqlite, &[]).await;
    endpoint.script("up", [Act::Hold]);
    let instance = server.api.queue_up().await;
    endpoint.until_called("up", 1).await;
    let locker = sqlite::lock(&site).await;
    endpoint.release();
    server
        .api
        .ask(0, json!({}))
        .await
        .is_refused(503, "database_unavailable");
    drop(locker);
    assert_eq!(
        state(&server.api.until_status(&instance, "UP_SUCCESS").await),
        UP
    );
    assert_eq!(endpoint.calls("up").len(), 1);
}

#[tokio::test]
async fn a_full_disk_loses_nothing_that_was_accepted() {
    let (mut site, endpoint, server) = serving(Engine::Postgres, &[]).await;
    endpoint.script("up", [Act::Hold]);
    let instance = server.api.queue_up().await;
    endpoint.until_called("up", 1).await;
    let full = "CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
                CREATE TRIGGER full_disk BEFORE UPDATE ON lane EXECUTE FUNCTION full_disk()";
    site.postgres().sql(full).await;
    endpoint.release();
    server
        .api
        .ask(0, json!({}))
        .await
        .is_refused(503, "database_unavailable");
    site.postgres().sql("DROP TRIGGER full_disk ON lane").await;
    assert_eq!(
        state(&server.api.until_status(&instance, "UP_SUCCESS").await),
        UP
    );
    assert_eq!(endpoint.calls("up").len(), 1);
}

#[tokio::test]
async fn one_bad_item_fails_alone_and_a_result_is_stored_without_its_log_row() {
    let (mut site, endpoint, server) = serving(Engine::Postgres, &[]).await;
    site.postgres()
        .sql("ALTER TABLE instance ADD CHECK (subject <> 'run:7'); ALTER TABLE call ADD CHECK (kind <> 2)")
        .await;
    let replies = join_all((0..20).map(|number| {
        server.api.ask(
            60,
            json!({ "subject": { "kind": "run", "id": number.to_string() } }),
        )
    }))
    .await;
    assert_eq!(
        replies
            .iter()
            .enumerate()
            .filter(|(_, reply)| reply.status != 200)
            .map(|(number, _)| number)
            .collect::<Vec<_>>(),
        [7]
    );
    for down in join_all(
        replies
            .iter()
            .filter(|reply| reply.status == 200)
            .map(|reply| server.api.down(&reply.body)),
    )
    .await
    {
        assert_eq!(state(&down), DOWN);
    }
    assert_eq!(
        (endpoint.calls("down").len(), endpoint.live().len()),
        (19, 0)
    );
}

#[tokio::test]
async fn everything_works_behind_pgbouncer_in_transaction_mode() {
    let (mut site, endpoint) = (
        Site::new(Engine::Postgres).await,
        setpiece_testing::Endpoint::start().await,
    );
    let port = site.postgres().pool().await;
    site.set("SETPIECE_DATABASE_URL", postgres::url(port))
        .ok(&format!("app add shop --url {}", endpoint.url("sdk")))
        .await;
    site.push("", &json!([setpiece_testing::site::recipe("standard")]))
        .await
        .exits(0);
    let (server, workers) = (
        site.serve("--no-worker").await,
        [site.worker("").await, site.worker("").await],
    );
    endpoint.rule(|_| Act::Delay(Duration::from_millis(5)));
    for down in
        join_all((0..100).map(async |_| server.api.down(&server.api.up().await).await)).await
    {
        assert_eq!(state(&down), DOWN);
    }
    site.ok("run standard -- true").await;
    assert_eq!(
        (endpoint.calls("up").len(), endpoint.live().len()),
        (101, 0)
    );
    assert!(
        server
            .process
            .stderr()
            .contains("behind a transaction pooler")
    );
    assert!(
        workers
            .iter()
            .chain([&server.process])
            .all(|process| !process.stderr().contains("WARN"))
    );
}
