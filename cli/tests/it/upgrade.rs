//! What earlier releases stored opens whole, and can be worked on.
//!
//! The fixtures were written by those releases' binaries, and must never be edited to make a test
//! pass. `just upgrade` tests the other half of an upgrade, in which the old processes still run.

use serde_json::{Value, json};
use setpiece_testing::api::id;
use setpiece_testing::endpoint::{Call, refs_token};
use setpiece_testing::model::Model;
use setpiece_testing::upgrade::{
    ChecksFixture, DatabaseFixture, Instances, PREVIEW_SECRET, Tokens, recorded_releases,
};
use setpiece_testing::{Api, Endpoint, Engine, Site, free_port, on_both_databases, until_true};

use crate::{DOWN, UP, state};

on_both_databases!(a_stored_database_opens_whole_and_its_work_goes_on);

async fn a_stored_database_opens_whole_and_its_work_goes_on(engine: Engine) {
    for release in recorded_releases() {
        let (fixture, site, endpoint) = DatabaseFixture::load(&release, engine).await;
        let instances = &fixture.instances;

        // With no worker, nothing changes while it is being compared.
        let server = site
            .serve_at(free_port(), &fixture.tokens.admin, "--no-worker")
            .await;
        let api = &server.api;
        api.post("/v1/sweep", Value::Null).await;
        for (path, recorded) in &fixture.answers {
            assert_includes(&api.get(path).await, recorded, path);
        }
        tokens_keep_their_rights(api, &fixture.tokens).await;

        let _worker = site.worker("").await;
        queued_work_is_done(api, &endpoint, &fixture).await;
        live_instances_are_torn_down(&site, api, &endpoint, instances).await;
        leaks_are_settled(api, instances).await;
        the_pool_hands_out_its_instance(api, instances).await;
        the_pending_snapshot_gives_its_recipe(api).await;
        everything_is_removed(api, &endpoint, instances).await;
        the_pattern_admits_a_preview(api, &endpoint, &fixture.tokens).await;
    }
}

#[tokio::test]
async fn stored_stories_and_drill_results_are_read_and_added_to() {
    for release in recorded_releases() {
        let (fixture, mut site) = ChecksFixture::load(&release).await;
        for (line, recorded) in &fixture.outputs {
            assert_includes(&site.json(line).await, recorded, line);
        }

        let _model = Model::start(&mut site).await;
        let judged_again = site.json("story judge").await;
        assert_eq!(judged_again["stories"][0]["satisfactory"], 2);
        let history = site.json("story history look").await;
        let history = history.as_array().unwrap();
        let recorded = fixture.outputs["story history look"].as_array().unwrap();
        assert_eq!(history.len(), recorded.len() + 1);
    }
}

/// Today's answer must have all that the recorded one has. Its objects may have more fields.
fn assert_includes(today: &Value, recorded: &Value, place: &str) {
    match (today, recorded) {
        (Value::Object(today), Value::Object(recorded)) => {
            for (name, recorded) in recorded {
                let place = format!("{place}: {name}");
                let today = today.get(name).unwrap_or_else(|| panic!("{place} is gone"));
                assert_includes(today, recorded, &place);
            }
        }
        (Value::Array(today), Value::Array(recorded)) => {
            assert_eq!(today.len(), recorded.len(), "the length of {place}");
            for (index, recorded) in recorded.iter().enumerate() {
                assert_includes(&today[index], recorded, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(today, recorded, "{place}"),
    }
}

fn with_id(id: &str) -> Value {
    json!({ "id": id })
}

fn only_call(endpoint: &Endpoint, action: &str, id: &str) -> Call {
    let mut calls = endpoint.calls(action);
    calls.retain(|call| call.id == id);
    assert_eq!(calls.len(), 1, "the `{action}` calls of {id}");
    calls.remove(0)
}

async fn tokens_keep_their_rights(api: &Api, tokens: &Tokens) {
    let ci = api.with_token(Some(&tokens.ci));
    assert_eq!(ci.get("/v1/apps").await[0]["name"], "shop");
    assert_eq!(ci.send("GET", "/v1/tokens", Value::Null).await.status, 403);
    let revoked = api.with_token(Some(&tokens.revoked));
    assert_eq!(
        revoked.send("GET", "/v1/apps", Value::Null).await.status,
        401
    );
}

async fn queued_work_is_done(api: &Api, endpoint: &Endpoint, fixture: &DatabaseFixture) {
    let Instances {
        up_queued,
        down_queued,
        ..
    } = &fixture.instances;
    api.until_status(&with_id(down_queued), "DOWN_SUCCESS")
        .await;
    api.until_status(&with_id(up_queued), "UP_SUCCESS").await;

    // The data is made with the values that the caller was told before the upgrade.
    let told = &fixture.answers[&format!("/v1/instances/{up_queued}")]["resolvedVariables"];
    let sent = &only_call(endpoint, "up", up_queued).body["create"];
    assert_eq!(sent["User"][0]["email"], told["login"]);
    let shop_name = sent["Shop"][0]["name"].as_str().unwrap();
    assert!(shop_name.starts_with(told["company"].as_str().unwrap()));
}

async fn live_instances_are_torn_down(
    site: &Site,
    api: &Api,
    endpoint: &Endpoint,
    instances: &Instances,
) {
    let path = "/v1/apps/shop/instances";
    let key = [("idempotency-key", "first")];
    let body = json!({ "scenario": "standard" }).to_string();
    let repeated = api.try_send("POST", path, &key, body).await.unwrap().ok();
    assert_eq!((id(&repeated), state(&repeated)), (&*instances.live, UP));

    assert_eq!(state(&api.down(&repeated).await), DOWN);
    let by_subject = site.json("down --subject run:4711").await;
    assert_eq!(id(&by_subject[0]), instances.live_with_subject);
    assert_eq!(state(&by_subject[0]), DOWN);

    for id in [&instances.live, &instances.live_with_subject] {
        let call = only_call(endpoint, "down", id);
        assert_eq!(call.body["refsToken"], refs_token(id));
        assert_eq!(call.headers["x-bypass"], "PLANTED-bypass");
    }
}

async fn leaks_are_settled(api: &Api, instances: &Instances) {
    assert_eq!(api.list("/v1/leaks").await.len(), 2);
    let retried = api.down(&with_id(&instances.leaked)).await;
    assert_eq!(retried["status"], "DOWN_SUCCESS");
    let dismiss = format!("/v1/leaks/{}/dismiss", instances.possibly_leaked);
    api.post(&dismiss, Value::Null).await;
    assert_eq!(api.get("/v1/leaks").await, json!([]));
}

async fn the_pool_hands_out_its_instance(api: &Api, instances: &Instances) {
    let taken = api.ask(60, json!({ "scenario": "warm" })).await.ok();
    assert_eq!((id(&taken), state(&taken)), (&*instances.pooled, UP));
    assert!(taken["auth"].to_string().contains(&instances.pooled));
}

async fn the_pending_snapshot_gives_its_recipe(api: &Api) {
    let instance = api.ask(60, json!({ "snapshot": "next" })).await.ok();
    assert_eq!(instance["refs"], json!({ "Shop": [{ "name": "Next" }] }));
}

async fn everything_is_removed(api: &Api, endpoint: &Endpoint, instances: &Instances) {
    let no_pool = json!({ "size": 0 });
    api.send("PUT", "/v1/apps/shop/pools/warm", no_pool)
        .await
        .ok();
    let all = json!({ "deployment": "default" });
    api.post("/v1/apps/shop/teardowns?wait=60", all).await;

    // Setpiece never had a token for the rows of the `up` that failed.
    until_true("no other rows are left", async || {
        endpoint.live() == [instances.possibly_leaked.as_str()]
    })
    .await;
    until_true("the counters are back at zero", async || {
        let status = api.get("/v1/status").await;
        let counters = [
            "queuedUps",
            "queuedDowns",
            "runningCalls",
            "teardowns",
            "leaks",
        ];
        counters.iter().all(|counter| status[counter] == 0)
    })
    .await;
}

async fn the_pattern_admits_a_preview(api: &Api, endpoint: &Endpoint, tokens: &Tokens) {
    endpoint.ledger().secret = PREVIEW_SECRET.into();
    let ci = api.with_token(Some(&tokens.ci));
    let request = json!({ "url": "http://pr-7.setpiece.invalid/sdk" });
    let instance = ci.ask(60, request).await.ok();
    assert_eq!(state(&instance), UP);
    let call = only_call(endpoint, "up", id(&instance));
    assert_eq!(call.headers["x-preview"], "PLANTED-preview-header");
}
