//! The database's name moves to a standby, by mistake or for good.

use std::time::Duration;

use serde_json::{Value, json};
use setpiece_testing::api::id;
use setpiece_testing::postgres::Postgres;
use setpiece_testing::proxy::Proxy;
use setpiece_testing::site::recipe;
use setpiece_testing::{Act, Api, Engine, Site, side_by_side, until};

use crate::{DOWN, UP, state};

#[test]
fn standbys() {
    side_by_side!(
        work_goes_on_after_a_standby_was_in_the_primarys_place(),
        a_failover_that_loses_writes_drops_no_token_and_needs_no_restart(),
        a_failing_listen_is_logged(),
    );
}

async fn work_goes_on_after_a_standby_was_in_the_primarys_place() {
    let (mut site, endpoint) = Site::with_app(Engine::Postgres).await;
    let name = site.proxy_to_postgres().await;
    let server = site.serve("").await;
    let earlier = server.api.up().await;
    let primary_port = site.postgres().port;
    let standby = Postgres::standby_of(primary_port).await;

    name.point_at(standby.port);
    name.close_connections();
    server.api.until_readyz(503).await;
    // This is time for each of the server's connections to be made anew.
    tokio::time::sleep(Duration::from_secs(3)).await;
    // The standby stays up, so nothing closes the connections that were made to it.
    name.point_at(primary_port);

    server.api.until_readyz(200).await;
    let later = up_once_available(&server.api).await;
    assert_eq!(state(&later), UP);
    for instance in [earlier, later] {
        assert_eq!(state(&server.api.down(&instance).await), DOWN);
    }
    assert!(endpoint.live().is_empty());
}

async fn a_failover_that_loses_writes_drops_no_token_and_needs_no_restart() {
    let (mut site, endpoint) = Site::with_app(Engine::Postgres).await;
    let name = site.proxy_to_postgres().await;
    let server = site.serve("").await;
    let replicated = server.api.up().await;
    let replication = Proxy::to(site.postgres().port).await;
    let standby = Postgres::standby_of(replication.port).await;

    // The standby never learns of this recipe, nor of the three instances whose `up` is in flight.
    replication.cut();
    let mut changed = recipe("standard");
    changed["create"]["Shop"][0]["motto"] = json!("Lost");
    site.push("", &json!([changed])).await.exits(0);
    endpoint.script("up", [Act::Hold, Act::Hold, Act::Hold]);
    let mut forgotten = Vec::new();
    for _ in 0..3 {
        forgotten.push(server.api.queue_up().await);
    }
    endpoint.until_called("up", 4).await;

    site.postgres().crash();
    standby.promote().await;
    name.point_at(standby.port);
    endpoint.release();

    let later = up_once_available(&server.api).await;
    assert_eq!(state(&later), UP);
    assert_ne!(later["refs"]["Shop"][0]["motto"], "Lost");
    for instance in &forgotten {
        endpoint.until_removed(id(instance)).await;
        assert!(server.process.stderr().contains(id(instance)));
    }
    for instance in [replicated, later] {
        assert_eq!(state(&server.api.down(&instance).await), DOWN);
    }
    assert_eq!((endpoint.live().len(), endpoint.repeated_ups()), (0, 0));
}

async fn a_failing_listen_is_logged() {
    let (mut site, _endpoint) = Site::with_app(Engine::Postgres).await;
    let standby = Postgres::standby_of(site.postgres().port).await;
    let name = site.proxy_to_postgres().await;
    let mut worker = site.set("SETPIECE_LOG", "info").worker("").await;

    // A standby refuses `LISTEN`.
    name.point_at(standby.port);
    name.close_connections();
    worker.until_logged("LISTEN has failed").await;
}

/// Repeats the request for as long as it gets a 503, as the command line does.
async fn up_once_available(api: &Api) -> Value {
    let path = "/v1/apps/shop/instances?wait=60";
    let headers = [("idempotency-key", "after-the-move")];
    let body = json!({ "scenario": "standard" });
    until("a request is accepted", async || {
        let reply = api.try_send("POST", path, &headers, body.to_string()).await;
        let reply = reply.unwrap();
        if reply.status == 503 {
            return None;
        }
        Some(reply.ok())
    })
    .await
}
