//! Uploads, snapshots, deployments and start-up, on both databases.

use futures_util::future::join_all;
use serde_json::{Value, json};
use setpiece_testing::site::recipe;
use setpiece_testing::{Act, Engine, Site, on_both_databases};

use crate::{UP, serving, state};

on_both_databases!(
    an_upload_replaces_its_own_snapshot_and_the_pending_one,
    a_refused_upload_changes_nothing,
    a_requests_own_recipes_and_url_move_nothing,
    removing_a_deployment_tears_its_instances_down,
    many_processes_start_at_once_on_an_empty_database,
);

fn shop(name: &str, record: Value) -> Value {
    json!({ "name": name, "create": { "Shop": [record] } })
}

async fn an_upload_replaces_its_own_snapshot_and_the_pending_one(engine: Engine) {
    let (site, _endpoint, server) = serving(engine, &[]).await;
    let shop_in = async |snapshot: Option<&str>| {
        server
            .api
            .ask(60, json!({ "snapshot": snapshot }))
            .await
            .ok()["refs"]["Shop"][0]["name"]
            .clone()
    };
    let pinned = server.api.up().await;
    site.push(
        "--snapshot pr/7",
        &json!([shop("standard", json!({ "name": "branch" }))]),
    )
    .await
    .exits(0);
    site.ok("snapshot begin next").await;

    let upload = site
        .push(
            "--json",
            &json!([
                shop("standard", json!({ "name": "main" })),
                shop("extra", json!({}))
            ]),
        )
        .await
        .exits(0)
        .json();
    assert_eq!(
        (&upload["scenarioCount"], &upload["breakingChanges"]),
        (&json!(2), &json!(["model User was removed"]))
    );
    assert_eq!(
        [
            shop_in(None).await,
            shop_in(Some("next")).await,
            shop_in(Some("pr/7")).await
        ],
        ["main", "main", "branch"]
    );
    assert_eq!(
        server.api.show(&pinned).await["resolvedVariables"],
        pinned["resolvedVariables"]
    );

    site.push(
        "--snapshot next",
        &json!([shop("standard", json!({ "title": "next" }))]),
    )
    .await
    .exits(0)
    .says("Disabled    extra");
    let diff = site.json("snapshot diff").await;
    assert_eq!(
        json!([
            diff["removedScenarios"],
            diff["changedScenarios"],
            diff["breakingChanges"]
        ]),
        json!([["extra"], ["standard"], ["field Shop.name was removed"]])
    );
    assert_eq!(
        state(
            &server
                .api
                .ask(60, json!({ "scenario": "extra" }))
                .await
                .ok()
        ),
        UP
    );
    site.ok("snapshot activate").await;
    server
        .api
        .ask(60, json!({ "scenario": "extra" }))
        .await
        .is_refused(404, "scenario_disabled");
    assert_eq!(site.json("scenarios").await[0]["disabled"], true);
    server
        .api
        .ask(60, json!({ "snapshot": "nope" }))
        .await
        .is_refused(404, "snapshot_not_found");
}

async fn a_refused_upload_changes_nothing(engine: Engine) {
    let (site, _endpoint, server) = serving(engine, &[]).await;
    let stored = async || (site.json("scenarios").await, site.json("snapshot ls").await);
    let before = stored().await;
    let file = json!({ "recipes": [shop("fine", json!({})), shop("standard", json!({ "name": "{{nope}}" }))] });
    site.push("", &file)
        .await
        .exits(2)
        .says("$.recipes[1].create.Shop[0].name");
    let refused = server
        .api
        .send("POST", "/setups/shop/scenario-recipe-versions", file)
        .await;
    refused.is_refused(422, "invalid_recipes");
    assert_eq!(
        refused.body["problems"][0]["path"],
        "$.recipes[1].create.Shop[0].name"
    );
    assert_eq!(stored().await, before);
}

async fn a_requests_own_recipes_and_url_move_nothing(engine: Engine) {
    let (site, endpoint) = Site::with_app(engine).await;
    let before = site.json("scenarios").await;
    for name in ["first", "second"] {
        site.write(
            "autonoma/scenario-recipes.json",
            json!([shop("standard", json!({ "name": name }))]).to_string(),
        );
        let up = site
            .json(&format!(
                "up standard --app shop --url {}",
                endpoint.url("preview")
            ))
            .await;
        assert_eq!(
            (&up["refs"]["Shop"][0]["name"], &up["snapshot"]),
            (&json!(name), &Value::Null)
        );
    }
    assert_eq!(
        site.json(&format!(
            "up standard --app shop --url {}",
            endpoint.url("sdk")
        ))
        .await["deployment"],
        "default"
    );
    let urls: Vec<_> = site
        .json("deployment ls")
        .await
        .as_array()
        .unwrap()
        .iter()
        .map(|deployment| deployment["url"].clone())
        .collect();
    assert_eq!(
        (json!(urls), site.json("scenarios").await),
        (
            json!([endpoint.url("sdk"), endpoint.url("preview")]),
            before
        )
    );
    assert!(!endpoint.calls("up")[0].headers.contains_key("x-bypass"));
}

async fn removing_a_deployment_tears_its_instances_down(engine: Engine) {
    let (site, endpoint) = Site::with_app(engine).await;
    site.ok(&format!("deployment add pr --url {}", endpoint.url("pr")))
        .await;
    let kept = site.json("up standard").await;
    site.ok("up standard --deployment pr").await;
    endpoint.script("up", [Act::Reset]);
    let leak = site
        .run("up standard --deployment pr --json")
        .await
        .exits(1)
        .json();
    site.run("app rm shop")
        .await
        .exits(1)
        .says("2 live instances");

    site.ok("deployment rm pr").await;
    let mut live = endpoint.live();
    live.retain(|id| *id != leak["id"]);
    assert_eq!(json!(live), json!([kept["id"]]));
    assert_eq!(site.json("leaks").await[0]["url"], endpoint.url("pr"));
    site.run("up standard --deployment pr")
        .await
        .exits(2)
        .says("no deployment `pr`");
}

async fn many_processes_start_at_once_on_an_empty_database(engine: Engine) {
    let site = Site::new(engine).await;
    for output in join_all((0..8).map(|_| site.run("token create --role admin"))).await {
        output.exits(0);
    }
    assert_eq!(site.json("token ls").await.as_array().unwrap().len(), 8);
}

#[tokio::test]
async fn a_schema_that_is_too_new_is_refused() {
    let mut site = Site::new(Engine::Postgres).await;
    site.ok("app ls").await;
    site.postgres()
        .sql("INSERT INTO seaql_migrations VALUES ('m9999_future', 0)")
        .await;
    for program in [
        "app ls",
        "serve",
        "setpiece-worker",
        "setpiece-scheduler --once",
    ] {
        site.run(program)
            .await
            .exits(2)
            .says("too new for this binary");
    }
}

#[tokio::test]
async fn planners_upload_to_their_own_routes() {
    let (site, _endpoint, server) = serving(Engine::Sqlite, &[]).await;
    let planner = server
        .api
        .with_token(Some(&site.token("--role ci --app shop").await));
    let setup = planner
        .send(
            "POST",
            "/v1/setup/setups",
            json!({ "applicationId": "shop", "repoName": "shop" }),
        )
        .await;
    assert_eq!((setup.status, &setup.body), (201, &json!({ "id": "shop" })));
    let reply = planner
        .post(
            "/v1/setup/setups/shop/scenario-recipe-versions",
            json!({ "version": 1, "recipes": [recipe("planned")] }),
        )
        .await;
    assert_eq!(
        json!([
            reply["ok"],
            reply["scenarioCount"],
            reply["scenarios"][0]["name"]
        ]),
        json!([true, 1, "planned"])
    );
    assert!(
        reply["scenarios"][0]["id"].is_string()
            && reply["scenarios"][0]["recipeVersionId"].is_string()
    );
    assert_eq!(
        state(&planner.ask(60, json!({ "scenario": "planned" })).await.ok()),
        UP
    );
}
