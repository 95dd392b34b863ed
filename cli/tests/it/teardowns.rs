//! Teardowns that fail, are slow, or are told to wait.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use setpiece_testing::api::id;
use setpiece_testing::endpoint::peak;
use setpiece_testing::{Act, Engine, on_both_databases, until};

use crate::{DOWN, UP, serving, state};

on_both_databases!(
    a_failing_teardown_is_listed_while_the_tries_go_on,
    an_instance_keeps_why_its_up_failed,
);

async fn a_failing_teardown_is_listed_while_the_tries_go_on(engine: Engine) {
    let (site, endpoint, server) = serving(engine, &[]).await;
    let up = server.api.up().await;
    // The long pause stands for the first minute of tries.
    endpoint.script("down", [Act::Refuse(500, String::new()), Act::Throttle(90)]);
    server.api.ask_down(&up, 0).await;
    let leak = until("the teardown is listed", async || {
        server.api.list("/v1/leaks").await.pop()
    })
    .await;
    assert_eq!((id(&leak), &leak["tearingDown"]), (id(&up), &json!(true)));
    assert_eq!(server.api.get("/v1/status").await["failingTeardowns"], 1);
    site.run("doctor").await.exits(1).says("1 teardown failing");
    site.ok("leaks").await.says("The tries go on");

    assert_eq!(state(&server.api.down(&up).await), DOWN);
    assert_eq!(site.json("leaks").await, json!([]));
    site.ok("doctor").await;
}

async fn an_instance_keeps_why_its_up_failed(engine: Engine) {
    let (_site, endpoint, server) = serving(engine, &[("SETPIECE_UP_TIMEOUT", "2s")]).await;
    endpoint.script("up", [Act::Hold]);
    endpoint.script("down", [Act::Refuse(500, String::new())]);
    let late = server.api.up().await;
    endpoint.release();
    let ended = server.api.until_status(&late, "DOWN_SUCCESS").await;
    assert_eq!(endpoint.calls("down").len(), 2);
    assert_eq!(state(&ended), ("DOWN_SUCCESS", Some("timeout"), false));
    assert_eq!(ended["upError"]["code"], "timeout");
}

#[tokio::test]
async fn only_the_sdks_own_refusal_ends_the_tries() {
    let (_site, endpoint, server) = serving(Engine::Sqlite, &[]).await;
    endpoint.script(
        "down",
        [Act::Refuse(400, "<html>Bad Request</html>".into())],
    );
    assert_eq!(state(&server.api.down(&server.api.up().await).await), DOWN);

    let with_mark = "\u{feff}{\"error\":\"no\",\"code\":\"INVALID_REFS_TOKEN\"}";
    endpoint.script("down", [Act::Refuse(403, with_mark.into())]);
    let refused = server.api.down(&server.api.up().await).await;
    assert_eq!(
        state(&refused),
        ("DOWN_FAILED", Some("invalid_refs_token"), false)
    );
}

#[tokio::test]
async fn retry_after_is_waited_out() {
    let (_site, endpoint, server) = serving(Engine::Sqlite, &[]).await;
    endpoint.script("up", [Act::Throttle(3)]);
    endpoint.script("down", [Act::Throttle(3)]);
    assert_eq!(
        state(&server.api.up().await),
        ("UP_FAILED", Some("rate_limited"), false)
    );
    let second = server.api.up().await;
    assert_eq!(state(&second), UP);
    assert_eq!(state(&server.api.down(&second).await), DOWN);
    for action in ["up", "down"] {
        let calls = endpoint.calls(action);
        assert!(
            calls[1].started - calls[0].started > Duration::from_millis(2_900),
            "{action}"
        );
    }
}

#[tokio::test]
async fn a_slow_down_keeps_its_place_under_the_limit() {
    let (site, endpoint, server) =
        serving(Engine::Sqlite, &[("SETPIECE_DOWN_TIMEOUT", "1s")]).await;
    let url = endpoint.url("sdk");
    site.ok(&format!(
        "deployment add default --url {url} --max-concurrent 2"
    ))
    .await;
    let ups = join_all((0..4).map(|_| server.api.up())).await;
    endpoint.rule(|_| Act::Delay(Duration::from_secs(3)));
    for down in join_all(ups.iter().map(|up| server.api.down(up))).await {
        assert_eq!(state(&down), DOWN);
    }
    let downs = endpoint.calls("down");
    assert!(downs.iter().all(|call| !call.was_abandoned));
    assert_eq!((downs.len(), peak(downs)), (4, 2));
}

#[tokio::test]
async fn a_reply_that_cannot_be_read_is_a_leak() {
    let (mut site, endpoint) = setpiece_testing::Site::with_app(Engine::Postgres).await;
    let up = site.json("up standard").await;
    site.postgres()
        .sql("UPDATE call SET outcome = substr(outcome, 1, 30)")
        .await;
    let server = site.serve("").await;
    site.ok(&format!("down {} --no-wait", id(&up))).await;
    let leak = until("it is listed", async || {
        server.api.list("/v1/leaks").await.pop()
    })
    .await;
    assert_eq!(leak["lastError"]["code"], "unreadable");
    assert_eq!(endpoint.live(), [id(&up)]);
}

#[tokio::test]
async fn an_embedded_run_waits_for_a_teardown_that_is_only_slow() {
    let (site, endpoint) = setpiece_testing::Site::with_app(Engine::Sqlite).await;
    endpoint.script("down", [Act::Hold]);
    let answer_late = async {
        endpoint.until_called("down", 1).await;
        tokio::time::sleep(setpiece_client::TEARDOWN_WAIT + Duration::from_secs(2)).await;
        endpoint.release();
    };
    let (run, ()) = tokio::join!(site.run("run standard -- true"), answer_late);
    run.exits(0);
    assert!(endpoint.live().is_empty());
}
