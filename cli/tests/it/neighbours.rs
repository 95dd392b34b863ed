//! Other programs that share Setpiece's database, or that upload to it.

use serde_json::json;
use setpiece_testing::site::recipe;
use setpiece_testing::{Engine, Site};

use crate::serving;

#[tokio::test]
async fn another_apps_migrations_are_left_alone() {
    let mut site = Site::new(Engine::Postgres).await;
    let theirs = "INSERT INTO seaql_migrations VALUES ('m20260101_000001_users', 0)";
    let their_table = "CREATE TABLE seaql_migrations (version text PRIMARY KEY, applied_at bigint)";
    site.postgres()
        .sql(&format!("{their_table}; {theirs}"))
        .await;
    site.token("--role admin").await;
    assert_eq!(site.json("token ls").await.as_array().unwrap().len(), 1);
    let listed = site
        .postgres()
        .sql("SELECT version FROM seaql_migrations")
        .await;
    assert_eq!(listed.trim(), "m20260101_000001_users");

    let mut first = Site::new(Engine::Postgres).await;
    first.ok("app ls").await;
    first.postgres().sql(theirs).await;
    first.ok("app ls").await;
}

#[tokio::test]
async fn a_planners_whole_upload_ends_well() {
    let (_site, _endpoint, server) = serving(Engine::Sqlite, &[]).await;
    let api = &server.api;
    for setup in ["/setups/shop", "/v1/setup/setups/shop"] {
        api.post(
            &format!("{setup}/scenario-recipe-versions"),
            json!([recipe("standard")]),
        )
        .await;
        api.post(&format!("{setup}/artifacts"), json!({ "artifacts": [] }))
            .await;
        api.send("PATCH", setup, json!({ "status": "completed" }))
            .await
            .ok();
        let anonymous = api.with_token(None).send("PATCH", setup, json!({})).await;
        assert_eq!(anonymous.status, 401);
    }
    api.send("PATCH", "/setups/other", json!({}))
        .await
        .is_refused(404, "app_not_found");
}
