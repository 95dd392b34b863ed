//! Many previews, many shards on one, and the secrets that they leave behind.

use futures_util::future::join_all;
use serde_json::json;
use setpiece_testing::{Engine, Site, until_true};

use crate::{UP, serving, state};

#[tokio::test]
async fn shards_that_name_one_new_url_share_one_discover() {
    let (_site, endpoint, server) = serving(Engine::Postgres, &[]).await;
    let before = endpoint.calls("discover").len();
    let fields = json!({ "url": endpoint.url("pr-1") });
    for shard in join_all((0..60).map(|_| server.api.ask(60, fields.clone()))).await {
        assert_eq!(state(&shard.ok()), UP);
    }
    assert_eq!(endpoint.calls("discover").len(), before + 1);
}

#[tokio::test]
async fn at_the_limit_a_new_preview_takes_the_place_of_the_longest_idle() {
    let (mut site, endpoint) = Site::with_app(Engine::Postgres).await;
    site.set("SETPIECE_LOG", "info");
    let server = site.serve("").await;
    let api = &server.api;
    let at = async |path: &str| api.ask(60, json!({ "url": endpoint.url(path) })).await.ok();
    let in_use = at("in-use").await;
    let idle = api.down(&at("idle").await).await;
    let recent = api.down(&at("recent").await).await;
    for number in 4..1_000 {
        let deployment = json!({ "name": format!("named-{number}"), "url": endpoint.url(&format!("n{number}")) });
        api.post("/v1/apps/shop/deployments", deployment).await;
    }

    assert_eq!(state(&at("new").await), UP);
    let listed = api.get("/v1/apps/shop/deployments").await.to_string();
    let is_listed =
        [&in_use, &idle, &recent].map(|it| listed.contains(it["deployment"].as_str().unwrap()));
    assert_eq!(is_listed, [true, false, true]);
    assert_eq!(state(&at("newer").await), UP);
    let refused = api
        .ask(60, json!({ "url": endpoint.url("too-many") }))
        .await;
    refused.is_refused(429, "too_many_deployments");
}

#[tokio::test]
async fn a_header_is_kept_only_while_an_instance_needs_it() {
    let (mut site, endpoint, server) =
        serving(Engine::Postgres, &[("SETPIECE_RETENTION", "1s")]).await;
    let with_header = async |value: String| {
        let fields = json!({ "url": endpoint.url("sdk"), "headers": { "x-run": value } });
        server.api.ask(60, fields).await.ok()
    };
    let first = with_header("first".into()).await;
    for _ in 0..8 {
        let hard_to_compress: String = (0..30).map(|_| uuid::Uuid::new_v4().to_string()).collect();
        server.api.down(&with_header(hard_to_compress).await).await;
    }
    with_header("last".into()).await;
    until_true("the other headers are forgotten", async || {
        let size = site
            .postgres()
            .sql("SELECT length(endpoint) FROM deployment")
            .await;
        size.trim().parse::<u32>().unwrap() < 800
    })
    .await;
    assert_eq!(server.api.down(&first).await["status"], "DOWN_SUCCESS");
}
