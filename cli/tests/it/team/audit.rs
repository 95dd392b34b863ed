//! The audit log.

use serde_json::{Value, json};
use setpiece_testing::api::id;
use setpiece_testing::endpoint::PLANTED;
use setpiece_testing::site::recipe;
use setpiece_testing::{Act, Engine, Site, on_both_databases};

use crate::serving;

on_both_databases!(each_change_is_noted_with_who_made_it_and_outlives_its_app);

async fn each_change_is_noted_with_who_made_it_and_outlives_its_app(engine: Engine) {
    let (site, endpoint, server) = serving(engine, &[]).await;
    let api = server
        .api
        .with_token(Some(&site.token("--role admin --name ada").await));
    let mut ada = Site::remote(&api).await;
    let ci_token = ada.json("token create --role ci --name github").await;
    let ci = api.with_token(ci_token["token"].as_str());
    endpoint.script("up", [Act::Reset]);
    let leak = ci.up().await;

    let mut changed = recipe("standard");
    changed["create"]["User"][0]["password"] = json!(format!("{PLANTED}-next {{{{phrase}}}}"));
    let upload = ci.post("/v1/apps/shop/recipes", json!([changed])).await;
    let changes = json!(["field password of User 1 was changed"]);
    assert_eq!(
        upload["changedScenarios"],
        json!([{ "name": "standard", "changes": changes }])
    );
    ci.post("/v1/apps/shop/recipes", json!([recipe("other")]))
        .await;
    let url = endpoint.url(&format!("{PLANTED}-path"));
    for line in [
        format!("deployment add staging --url {url} --header-env x-bypass=BYPASS"),
        format!("discover --url {url} --header x-other:1"),
        "deployment rm staging".into(),
        "snapshot begin next".into(),
        "snapshot activate next".into(),
        "pool set other --size 0".into(),
        "breaker reset".into(),
        "app set shop --max-live 9".into(),
        "app rotate-secret".into(),
    ] {
        ada.ok(&line).await;
    }
    ada.set("SETPIECE_SDK_SECRET", format!("{PLANTED}-previews"));
    ada.ok("pattern add https://*.example.test").await;
    ada.ok("pattern rm https://*.example.test").await;
    api.post(&format!("/v1/leaks/{}/dismiss", id(&leak)), Value::Null)
        .await;
    ada.ok(&format!("token revoke {}", id(&ci_token))).await;
    api.send("DELETE", "/v1/apps/shop", Value::Null).await.ok();

    let mut entries = api.list("/v1/audit?app=shop&limit=4").await;
    assert_eq!(ada.json("audit --app shop").await, json!(entries));
    entries.reverse();
    let who_did_what = |entry: &Value| match entry["tokenId"] {
        Value::Null => format!("local {}", entry["action"].as_str().unwrap()),
        _ => format!("{} {}", entry["actor"], entry["action"]).replace('"', ""),
    };
    assert_eq!(
        entries.iter().map(who_did_what).collect::<Vec<_>>(),
        [
            "local app.add",
            "local recipes.upload",
            "ada token.create",
            "github recipes.upload",
            "github recipes.upload",
            "ada deployment.set",
            "ada deployment.set",
            "ada deployment.remove",
            "ada snapshot.begin",
            "ada snapshot.activate",
            "ada pool.set",
            "ada breaker.reset",
            "ada app.set-limits",
            "ada app.rotate-secret",
            "ada pattern.set",
            "ada pattern.remove",
            "ada leak.dismiss",
            "ada token.revoke",
            "ada app.remove",
        ]
    );
    let table = ada.ok("audit").await.says("disabled: standard");
    assert!(!table.stdout.contains(PLANTED), "{}", table.stdout);
    assert_eq!(site.files_with_secrets(), Vec::<String>::new());
}
