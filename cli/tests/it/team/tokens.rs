//! What tokens leave behind, and the right to upload to the active snapshot.

use serde_json::{Value, json};
use setpiece_testing::api::id;
use setpiece_testing::site::recipe;
use setpiece_testing::{Engine, Site, on_both_databases, until, until_true};

use crate::serving;

on_both_databases!(an_instance_names_the_tokens_that_asked_for_it_and_tore_it_down);

async fn an_instance_names_the_tokens_that_asked_for_it_and_tore_it_down(engine: Engine) {
    let (site, _endpoint, server) = serving(engine, &[]).await;
    let admin = &server.api;
    let ada = admin.with_token(Some(&site.token("--role ci --name ada").await));
    let bo = admin.with_token(Some(&site.token("--role ci --name bo").await));
    site.token("--role ci --name idle --expires 90d").await;
    let names = |it: &Value| json!([it["requestedBy"], it["tornDownBy"]]);

    let instance = ada.up().await;
    assert_eq!(names(&instance), json!(["ada", null]));
    bo.down(&instance).await;
    assert_eq!(names(&ada.down(&instance).await), json!(["ada", "bo"]));
    let shown = site.ok(&format!("show {}", id(&instance))).await;
    shown.says("Torn down by").says("bo");

    // An instance from a pool is its taker's, and no one tears down one that expires.
    site.ok("pool set standard --size 1").await;
    until_true("the pool is full", async || {
        admin.get("/v1/apps/shop/pools").await[0]["ready"] == 1
    })
    .await;
    let brief = bo.ask(60, json!({ "ttlSeconds": 1 })).await.ok();
    until_true("it has expired", async || {
        admin.post("/v1/sweep", Value::Null).await;
        !admin.show(&brief).await["expiredAt"].is_null()
    })
    .await;
    assert_eq!(names(&ada.down(&brief).await), json!(["bo", null]));

    let tokens = until("the uses are noted", async || {
        let tokens = admin.get("/v1/tokens").await;
        (tokens[1]["lastUsedAt"].is_string() && tokens[2]["lastUsedAt"].is_string())
            .then_some(tokens)
    })
    .await;
    assert!(tokens[3]["lastUsedAt"].is_null() && tokens[3]["expiresAt"].is_string());
}

#[tokio::test]
async fn a_ci_token_can_be_kept_from_changing_the_active_snapshot() {
    let (site, _endpoint, server) = serving(Engine::Sqlite, &[]).await;
    let token = site.token("--role ci --no-active-upload").await;
    let api = server.api.with_token(Some(&token));
    let ci = Site::remote(&api).await;
    let file = json!([recipe("branch")]);

    for flags in ["", "--snapshot default"] {
        let refused = ci.push(flags, &file).await.exits(1);
        refused.says("active_snapshot_protected");
    }
    api.send(
        "POST",
        "/setups/shop/scenario-recipe-versions",
        file.clone(),
    )
    .await
    .is_refused(403, "active_snapshot_protected");
    ci.push("--snapshot pr-7", &file).await.exits(0);
    ci.ok("up branch --snapshot pr-7").await;
    let refused = ci.run("snapshot activate pr-7").await.exits(1);
    refused.says("active_snapshot_protected");
    ci.ok("up standard").await;

    site.ok("token ls")
        .await
        .says("ci (shop), no active upload");
    let wrong = site
        .run("token create --role read --no-active-upload")
        .await;
    wrong.exits(2).says("only for a CI token");
}
