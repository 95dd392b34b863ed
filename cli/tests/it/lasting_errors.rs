//! Trouble in the database that does not pass by itself is told, and stops no more than it must.

use serde_json::json;
use setpiece_testing::process::Signal;
use setpiece_testing::{Act, Engine, Site, side_by_side, sqlite, until_true};

use crate::{UP, serving, state};

#[test]
fn grants_constraints_and_deleted_rows() {
    side_by_side!(
        a_server_that_may_not_write_says_so_and_lets_another_take_over(),
        a_data_error_on_a_request_with_a_key_tells_its_cause(),
        a_failing_refill_is_logged(),
        the_slot_of_a_row_that_was_deleted_by_hand_comes_back(Engine::Postgres),
        the_slot_of_a_row_that_was_deleted_by_hand_comes_back(Engine::Sqlite),
    );
}

async fn a_server_that_may_not_write_says_so_and_lets_another_take_over() {
    let (mut site, endpoint) = Site::with_app(Engine::Postgres).await;
    let healthy = site.serve("--no-worker").await;
    let grants = "GRANT ALL ON SCHEMA public TO limited;
                  GRANT ALL ON ALL TABLES IN SCHEMA public TO limited";
    site.postgres().sql("CREATE ROLE limited LOGIN").await;
    site.postgres().sql(grants).await;
    let owners_url = site.env["SETPIECE_DATABASE_URL"].clone();
    let limited_url = owners_url.replace("setpiece@", "limited@");
    site.set("SETPIECE_DATABASE_URL", limited_url);
    let mut limited = site.serve("").await;
    let instance = limited.api.up().await;
    endpoint.script("down", [Act::Hold]);
    limited.api.ask_down(&instance, 0).await;
    endpoint.until_called("down", 1).await;

    // The server can still renew its lease, but cannot store how its `down` has ended.
    let revoke = "REVOKE UPDATE ON instance FROM limited";
    site.postgres().sql(revoke).await;
    endpoint.release();
    limited.api.until_readyz(503).await;
    let cause = "permission denied for table instance";
    limited.process.until_logged(cause).await;
    limited.process.until_logged("gives up its lease").await;
    until_true("no worker holds a lease", async || {
        healthy.api.get("/v1/status").await["downWorkers"] == 0
    })
    .await;

    let _worker = site
        .set("SETPIECE_DATABASE_URL", owners_url)
        .worker("")
        .await;
    healthy.api.until_status(&instance, "DOWN_SUCCESS").await;
    assert_eq!(endpoint.calls("down").len(), 2);
    assert_eq!(limited.api.readyz().await, 503);

    site.postgres().sql(grants).await;
    limited.api.until_readyz(200).await;
    assert_eq!(state(&limited.api.up().await), UP);
}

async fn a_data_error_on_a_request_with_a_key_tells_its_cause() {
    let (mut site, endpoint, server) = serving(Engine::Postgres, &[]).await;
    let constraint = "ALTER TABLE instance ADD CONSTRAINT not_seven CHECK (subject <> 'run:7')";
    site.postgres().sql(constraint).await;

    let path = "/v1/apps/shop/instances?wait=60";
    let headers = [("idempotency-key", "seven")];
    let body = json!({ "scenario": "standard", "subject": { "kind": "run", "id": "7" } });
    let sending = server
        .api
        .try_send("POST", path, &headers, body.to_string());
    let reply = sending.await.unwrap();

    assert_eq!(reply.status, 500, "{}", reply.text);
    assert!(reply.text.contains("not_seven"), "{}", reply.text);
    assert!(server.process.stderr().contains("not_seven"));
    let refusals = site.postgres().log().matches("violates check").count();
    assert!((1..10).contains(&refusals), "it was tried {refusals} times");
    assert!(endpoint.calls("up").is_empty());
}

async fn a_failing_refill_is_logged() {
    let (mut site, endpoint, mut server) = serving(Engine::Postgres, &[]).await;
    let constraint = "ALTER TABLE instance ADD CONSTRAINT no_pools CHECK (NOT pooled)";
    site.postgres().sql(constraint).await;
    site.ok("pool set standard --size 2").await;
    server.process.until_logged("could not be refilled").await;
    server.process.until_logged("no_pools").await;

    let mend = "ALTER TABLE instance DROP CONSTRAINT no_pools";
    site.postgres().sql(mend).await;
    endpoint.until_called("up", 2).await;
}

async fn the_slot_of_a_row_that_was_deleted_by_hand_comes_back(engine: Engine) {
    let (mut site, endpoint) = Site::with_app(engine).await;
    let url = endpoint.url("sdk");
    site.ok(&format!(
        "deployment add default --url {url} --max-concurrent 1"
    ))
    .await;
    let server = site.serve("--no-worker").await;
    let mut worker = site.worker("").await;
    endpoint.script("up", [Act::Hold]);
    server.api.queue_up().await;
    endpoint.until_called("up", 1).await;

    match engine {
        Engine::Postgres => _ = site.postgres().sql("DELETE FROM instance").await,
        Engine::Sqlite => sqlite::sql(&site, "DELETE FROM instance").await,
    }
    // With its worker gone too, nothing but the counts remembers the call.
    worker.end_with(Signal::SIGKILL).await;

    let _next_worker = site.worker("").await;
    let next = server.api.queue_up().await;
    server.api.until_status(&next, "UP_SUCCESS").await;
    let status = server.api.get("/v1/status").await;
    assert_eq!(
        json!([status["liveInstances"], status["runningCalls"]]),
        json!([1, 0])
    );
}
