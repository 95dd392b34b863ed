//! Instances that outlive a run or come from a pool, and the ids that name them.

use serde_json::json;
use setpiece_core::ids::short_id;
use setpiece_testing::api::id;
use setpiece_testing::{Act, Engine, Site, on_both_databases, until_true};

use super::{SHOP, project};
use crate::{DOWN, UP, serving, state};

on_both_databases!(
    a_failed_runs_data_can_be_kept_used_extended_and_removed,
    an_endpoint_that_needs_no_token_gets_a_down_in_place_of_a_leak
);

async fn a_failed_runs_data_can_be_kept_used_extended_and_removed(engine: Engine) {
    let (_site, endpoint, server) = serving(engine, &[("SETPIECE_HEARTBEAT_TIMEOUT", "6s")]).await;
    let ci = Site::remote(&server.api).await;
    ci.ok("run standard --keep-on-failure -- true").await;
    assert!(endpoint.live().is_empty());
    let failed = ci
        .run("run standard --keep-on-failure=10m -- exit 3")
        .await
        .exits(3);
    let kept = endpoint.live().remove(0);
    failed.says(&format!("setpiece down {kept}"));

    // This one's heartbeats stop later than the kept one's, and it is torn down for that.
    let silent = server.api.ask(30, json!({ "heartbeat": true })).await.ok();
    endpoint.until_removed(id(&silent)).await;
    ci.run(&format!(
        "run --instance {} -- echo $SETPIECE_INSTANCE_ID; exit 4",
        &kept[..8]
    ))
    .await
    .exits(4)
    .says(&kept);
    assert_eq!(endpoint.live(), [kept.as_str()]);

    ci.run("show abc").await.exits(2).says("first 4 characters");
    ci.run("show 0000000000")
        .await
        .exits(1)
        .says("give the whole id");
    ci.ok(&format!(
        "extend {} --ttl 1s",
        short_id(&kept).to_uppercase()
    ))
    .await;
    until_true("it has expired", async || {
        ci.ok("sweep").await;
        endpoint.live().is_empty()
    })
    .await;
    ci.run(&format!("extend {kept}"))
        .await
        .exits(1)
        .says("is not up");
    ci.run(&format!("run --instance {kept} -- true"))
        .await
        .exits(1)
        .says("is not up");
}

#[tokio::test]
async fn an_embedded_runs_kept_data_outlives_the_run_and_a_sweep() {
    let (site, endpoint) = project(Engine::Sqlite, "").await;
    site.run("run shop --keep-on-failure -- false")
        .await
        .exits(1)
        .says("Kept the data");
    site.ok("sweep").await;
    site.ok(&format!("down {}", &endpoint.live()[0][..6])).await;
    assert!(endpoint.live().is_empty());
}

#[tokio::test]
async fn an_instance_with_its_own_values_or_with_dates_is_not_from_a_pool() {
    let (site, _endpoint, server) = serving(Engine::Sqlite, &[]).await;
    site.write("shop.yaml", SHOP);
    site.ok("recipes push shop.yaml").await;
    site.ok("pool set shop --size 1").await;
    until_true("the pool is full", async || {
        site.json("pool ls").await[0]["ready"] == 1
    })
    .await;
    let pooled = site.json("ls").await[0].take();
    let ask = async |variables| {
        server
            .api
            .ask(30, json!({ "scenario": "shop", "variables": variables }))
            .await
    };
    let own = ask(json!({ "seats": 5 })).await.ok();
    assert_ne!(id(&own), id(&pooled));
    ask(json!({ "seat": 5 }))
        .await
        .is_refused(422, "unknown_variable");
    assert_eq!(id(&ask(json!({})).await.ok()), id(&pooled));

    site.write("shop.yaml", SHOP.replace("id: 7", "due: '{{today+3d}}'"));
    site.ok("recipes push shop.yaml").await;
    site.run("pool set shop --size 2")
        .await
        .exits(1)
        .says("has dates");
    let dated = ask(json!({})).await.ok();
    let asked_at: chrono::DateTime<chrono::Utc> =
        dated["requestedAt"].as_str().unwrap().parse().unwrap();
    let due = asked_at.date_naive() + chrono::Days::new(3);
    assert_eq!(dated["records"]["shop"]["due"], due.to_string());
}

async fn an_endpoint_that_needs_no_token_gets_a_down_in_place_of_a_leak(engine: Engine) {
    let (site, endpoint, server) = serving(engine, &[]).await;
    let discovered = json!({ "version": "1.0", "schema": { "models": [] }, "setpiece": { "downByTestRunId": true } });
    endpoint.rule(move |call| match call.action.as_str() {
        "discover" => Act::Reply(200, discovered.to_string()),
        _ => Act::Answer,
    });
    site.ok("discover").await;
    endpoint.script(
        "up",
        [Act::Reset, Act::error(500, "INTERNAL_ERROR", "boom")],
    );
    for code in ["connection_lost", "endpoint_error"] {
        let ended = server
            .api
            .until_status(&server.api.up().await, "DOWN_SUCCESS")
            .await;
        assert_eq!(state(&ended), ("DOWN_SUCCESS", Some(code), false));
    }
    let fine = server.api.up().await;
    assert_eq!(
        (state(&fine), state(&server.api.down(&fine).await)),
        (UP, DOWN)
    );
    assert_eq!(
        (endpoint.live().len(), site.json("leaks").await),
        (0, json!([]))
    );
}
