//! Tokens, and where signed calls may go.

use serde_json::{Value, json};
use setpiece_testing::api::id;
use setpiece_testing::site::recipe;
use setpiece_testing::{Act, Endpoint, Engine, Site, on_both_databases};

use crate::{UP, serving, state};

on_both_databases!(
    every_route_refuses_no_token_a_revoked_one_and_another_apps,
    a_ci_token_names_only_urls_that_a_pattern_allows
);

async fn every_route_refuses_no_token_a_revoked_one_and_another_apps(engine: Engine) {
    let (site, endpoint, server) = serving(engine, &[]).await;
    endpoint.script("up", [Act::Reset]);
    let (_leak, instance) = (server.api.up().await, server.api.up().await);
    site.ok(&format!("app add stranger --url {}", endpoint.url("other")))
        .await;
    site.ok("pool set standard --size 1 --app shop").await;
    let revoked = site.json("token create --role admin").await;
    let with_revoked = server.api.with_token(revoked["token"].as_str());
    with_revoked.get("/v1/apps").await;
    site.ok(&format!("token revoke {}", id(&revoked))).await;
    let stranger = server
        .api
        .with_token(Some(&site.token("--role ci --app stranger").await));
    let reading_stranger = server
        .api
        .with_token(Some(&site.token("--role read --app stranger").await));

    let body = |operation: &str| match operation {
        "create_instance" | "dry_run" => json!({ "scenario": "standard" }),
        "tear_down_many" => json!({ "deployment": "default" }),
        "set_lifetime" => json!({ "ttlSeconds": 1 }),
        "name_test" => json!({ "test": "mine" }),
        "find_or_add_deployment" => json!({ "url": endpoint.url("sdk") }),
        "create_setup" => json!({ "applicationId": "shop" }),
        _ => json!([recipe("standard")]),
    };
    let description = server.api.with_token(None).get("/openapi.json").await;
    // Two types of one name would replace each other in the description.
    let schemas = &description["components"]["schemas"];
    assert!(
        schemas["Status"]["enum"][0] == "REQUESTED"
            && schemas["Problem"]["properties"]["problems"]["items"]["$ref"]
                != "#/components/schemas/Problem"
    );
    let operations = description["paths"]
        .as_object()
        .unwrap()
        .iter()
        .flat_map(|(path, item)| {
            item.as_object()
                .unwrap()
                .iter()
                .map(move |entry| (path, entry))
        });
    let mut walked = 0;
    for (template, (method, operation)) in
        operations.filter(|(path, _)| !["/healthz", "/readyz"].contains(&path.as_str()))
    {
        let fill = |app: &str, instance: &str| {
            let id = if template.contains("/snapshots/") {
                "default"
            } else {
                instance
            };
            template
                .replace("{app}", app)
                .replace("{id}", id)
                .replace("{name}", "default")
                .replace("{scenario}", "standard")
                .replace("{pattern}", "x")
                .replace("{alias}", "shop")
                .replace("{part}", instance)
        };
        let (method, path, body) = (
            method.to_uppercase(),
            fill("shop", id(&instance)),
            body(operation["operationId"].as_str().unwrap()),
        );
        for api in [&server.api.with_token(None), &with_revoked] {
            api.send(&method, &path, body.clone())
                .await
                .is_refused(401, "unauthorized");
        }

        let read = reading_stranger.send(&method, &path, body.clone()).await;
        let is_harmless = method == "GET"
            && !read.text.contains("shop")
            && read.text != format!("[\"{}\"]", id(&instance));
        assert!(
            matches!(read.status, 403 | 404) || is_harmless,
            "{method} {path}: {read:?}"
        );

        let reply = stranger.send(&method, &path, body.clone()).await;
        if template.contains("{part}") {
            assert_eq!(reply.text, "[]");
        } else if reply.status == 200 {
            assert!(
                method == "GET" && path == *template && !reply.text.contains("shop"),
                "{method} {path}: {}",
                reply.text
            );
            let narrowed = stranger
                .send(&method, &format!("{path}?app=shop"), Value::Null)
                .await;
            assert!(
                narrowed.status == 404 || !narrowed.text.contains("shop"),
                "{path}: {}",
                narrowed.text
            );
        } else {
            // The same answer as for an app and an instance that do not exist.
            let absent = "00000000-0000-4000-8000-000000000000";
            let unknown = stranger
                .send(
                    &method,
                    &fill("none", absent),
                    json!(
                        body.to_string()
                            .replace("shop\"}", "none\"}")
                            .parse::<Value>()
                            .unwrap()
                    ),
                )
                .await;
            assert!(
                matches!(reply.status, 403 | 404),
                "{method} {path}: {reply:?}"
            );
            assert_eq!(
                reply
                    .text
                    .replace("shop", "none")
                    .replace(id(&instance), absent),
                unknown.text,
                "{method} {path}"
            );
        }
        walked += 1;
    }
    assert!(walked >= 40, "only {walked} routes are described");
    assert_eq!(state(&server.api.show(&instance).await), UP);
}

async fn a_ci_token_names_only_urls_that_a_pattern_allows(engine: Engine) {
    let (mut site, main, server) = serving(engine, &[]).await;
    let (preview, other) = (Endpoint::start().await, Endpoint::start().await);
    preview.ledger().secret = "for previews".into();
    let add_pattern = format!(
        "pattern add http://127.0.0.1:{} --header x-preview:1",
        preview.port
    );
    site.run(&add_pattern)
        .await
        .exits(2)
        .says("a secret other than the app's");
    site.set("SETPIECE_SDK_SECRET", "for previews")
        .ok(&add_pattern)
        .await;
    let ci = Site::remote(&server.api.with_token(Some(&site.token("--role ci").await))).await;
    ci.write(
        "branch.json",
        json!([{ "name": "standard", "create": { "Shop": [{ "name": "branch" }] } }]).to_string(),
    );

    ci.run(&format!("up standard --url {}", other.url("sdk")))
        .await
        .exits(1)
        .says("matches no pattern");
    let up = ci
        .json(&format!(
            "up standard --url {} --recipes branch.json --header x-own:1",
            preview.url("pr-1")
        ))
        .await;
    assert_eq!(up["refs"]["Shop"][0]["name"], "branch");
    let headers = &preview.calls("up")[0].headers;
    assert_eq!(
        ["x-preview", "x-bypass", "x-own"].map(|name| headers.contains_key(name)),
        [true, false, false]
    );
    assert_ne!(
        ci.json(&format!("up standard --url {}", preview.url("pr-2")))
            .await["refs"]["Shop"][0]["name"],
        "branch"
    );

    site.set("SETPIECE_SDK_SECRET", "the app's next")
        .ok("app rotate-secret")
        .await;
    site.ok(&format!("pattern rm http://127.0.0.1:{}", preview.port))
        .await;
    ci.run(&format!("up standard --url {}", preview.url("pr-1")))
        .await
        .exits(1)
        .says("matches no pattern");
    ci.ok(&format!("down {}", id(&up))).await;
    assert_eq!(
        (
            preview.calls("down").len(),
            main.calls("up").len(),
            other.ledger().calls.len()
        ),
        (1, 0, 0)
    );
}

#[tokio::test]
async fn a_pattern_that_is_removed_during_a_cold_start_leaves_no_preview() {
    let (mut site, _main, server) = serving(Engine::Sqlite, &[]).await;
    let preview = Endpoint::start().await;
    preview.ledger().secret = "for previews".into();
    preview.script("discover", [Act::Hold]);
    site.set("SETPIECE_SDK_SECRET", "for previews")
        .ok(&format!("pattern add {}", preview.url("")))
        .await;
    let ci = server.api.with_token(Some(&site.token("--role ci").await));
    let remove = async {
        preview.until_called("discover", 1).await;
        site.ok(&format!("pattern rm {}", preview.url(""))).await;
        preview.release();
    };
    tokio::join!(ci.ask(60, json!({ "url": preview.url("pr") })), remove)
        .0
        .is_refused(403, "url_not_allowed");
    assert_eq!(server.api.list("/v1/apps/shop/deployments").await.len(), 1);
}
