//! Breakers, leaks by cause, and a deployment whose database was wiped.

use serde_json::{Value, json};
use setpiece_testing::api::id;
use setpiece_testing::site::recipe;
use setpiece_testing::{Act, Engine, Site, on_both_databases, until_true};

use super::project;
use crate::{DOWN, UP, serving, state};

on_both_databases!(
    three_alike_failures_in_a_row_stop_a_recipe_in_every_process,
    a_reset_sends_no_down_then_or_later
);

fn threw(message: &str) -> Act {
    Act::error(500, "INTERNAL_ERROR", message)
}

async fn code_of_up(site: &Site, scenario: &str) -> Value {
    site.run(&format!("up {scenario} --json")).await.json()["lastError"]["code"].take()
}

async fn three_alike_failures_in_a_row_stop_a_recipe_in_every_process(engine: Engine) {
    let (site, endpoint, server) = serving(engine, &[]).await;
    let gateway = || Act::Reply(502, String::new());
    // A success or another cause starts the count again, and a gateway's error does neither.
    let acts = [
        threw("no role"),
        threw("no role"),
        Act::Answer,
        threw("no role"),
        threw("no role"),
        threw("no plan"),
    ];
    endpoint.script(
        "up",
        acts.into_iter().chain([gateway(), gateway(), gateway()]),
    );
    endpoint.rule(|call| match call.action.as_str() {
        "up" => threw(
            &format!("no plan for {}", call.body["create"]["Shop"][0]["name"]).replace(" for", ""),
        ),
        _ => Act::Answer,
    });
    for _ in 0..11 {
        assert_ne!(state(&server.api.up().await).1, Some("breaker_open"));
    }
    let refused = server.api.up().await;
    assert_eq!(state(&refused), ("UP_FAILED", Some("breaker_open"), false));
    assert!(
        refused["lastError"]["message"]
            .as_str()
            .unwrap()
            .contains("no plan")
    );
    assert_eq!(code_of_up(&site, "standard").await, "breaker_open");
    assert_eq!(endpoint.calls("up").len(), 11);
    site.ok("breaker ls").await.says("3 in a row");

    let leaks = site.json("leaks").await;
    let cause = leaks[0]["cause"].as_str().unwrap();
    site.ok("leaks")
        .await
        .says(&format!("{cause}, with 3 leaks"))
        .says("with 4 leaks");
    site.ok(&format!("leaks dismiss --cause {cause}"))
        .await
        .says("Dismissed 3 leaks");
    assert_eq!(site.json("leaks").await.as_array().unwrap().len(), 7);

    endpoint.rule(|_| Act::Answer);
    let mut changed = recipe("standard");
    changed["create"]["Shop"][0]["plan"] = json!("pro");
    site.push("", &json!([changed])).await.exits(0);
    assert_eq!(state(&server.api.up().await), UP);
    site.push("", &json!([recipe("standard")])).await.exits(0);
    assert_eq!(state(&server.api.up().await).1, Some("breaker_open"));
    site.ok("breaker reset standard")
        .await
        .says("Closed 1 breaker");
    assert_eq!(state(&server.api.up().await), UP);
}

#[tokio::test]
async fn after_its_pause_a_breaker_lets_one_failure_through() {
    let (mut site, endpoint) = project(Engine::Sqlite, "").await;
    site.set("SETPIECE_BREAKER_PAUSE", "3s");
    endpoint.script("up", vec![threw("no role"); 4]);
    for _ in 0..3 {
        assert_eq!(code_of_up(&site, "shop").await, "endpoint_error");
    }
    site.set("SETPIECE_BREAKER_PAUSE", "1h");
    until_true("the pause is over", async || {
        code_of_up(&site, "shop").await == "endpoint_error"
    })
    .await;
    assert_eq!(code_of_up(&site, "shop").await, "breaker_open");
    assert_eq!(endpoint.calls("up").len(), 4);
}

async fn a_reset_sends_no_down_then_or_later(engine: Engine) {
    let (site, endpoint, server) = serving(engine, &[]).await;
    endpoint.script("up", [Act::Answer, Act::Answer, Act::Reset, Act::Hold]);
    let (live, failing, leak) = (
        server.api.up().await,
        server.api.up().await,
        server.api.up().await,
    );
    endpoint.script("down", [Act::Throttle(600)]);
    server.api.ask_down(&failing, 0).await;
    endpoint.until_called("down", 1).await;
    let in_flight = server.api.queue_up().await;
    endpoint.until_called("up", 4).await;

    let reset = site
        .json(&format!("deployment reset --url {}", endpoint.url("sdk")))
        .await;
    assert_eq!(reset, json!({ "forgotten": 3, "stillComingUp": 1 }));
    endpoint.release();
    for instance in [&live, &failing, &leak] {
        assert_eq!(
            state(&server.api.down(instance).await),
            ("DOWN_SUCCESS", Some("forgotten"), false)
        );
    }
    assert_eq!(state(&server.api.down(&in_flight).await), DOWN);
    let downs: Vec<String> = endpoint
        .calls("down")
        .into_iter()
        .map(|call| call.id)
        .collect();
    assert_eq!(downs, [id(&failing), id(&in_flight)]);
    assert_eq!(site.json("leaks").await, json!([]));
}
