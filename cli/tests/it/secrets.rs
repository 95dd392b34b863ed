//! Secrets at rest, and the master key.

use std::os::unix::fs::PermissionsExt;

use setpiece_testing::api::id;
use setpiece_testing::endpoint::{PLANTED, SECRET};
use setpiece_testing::process::Signal;
use setpiece_testing::{Act, Engine, Site, on_both_databases};

use crate::{DOWN, UP, serving, state};

on_both_databases!(no_planted_secret_reaches_a_file_a_list_or_the_call_log);

async fn no_planted_secret_reaches_a_file_a_list_or_the_call_log(engine: Engine) {
    let (site, endpoint, server) = serving(engine, &[]).await;
    site.ok(&format!(
        "deployment add default --url {}?bypass={PLANTED}-query --header-env x-bypass=BYPASS",
        endpoint.url("sdk")
    ))
    .await;
    let echo = format!(
        "cannot store {PLANTED}-password with {SECRET}, {PLANTED}-bypass and {PLANTED}-query"
    );
    endpoint.script(
        "up",
        [
            Act::Reply(
                200,
                r#"{"auth":[{"value":"PLANTED-in-a-list"}],"refsToken":"$TOKEN"}"#.into(),
            ),
            Act::Answer,
            Act::error(500, "INTERNAL_ERROR", &echo),
            Act::Reply(
                200,
                r#"{"refsToken":"$TOKEN","auth":{"cookies":[{"value":"PLANTED-cut-off"},"#.into(),
            ),
            Act::Reset,
        ],
    );
    let mut instances = Vec::new();
    for _ in 0..5 {
        instances.push(server.api.up().await);
    }
    assert!(
        instances[0].to_string().contains(PLANTED),
        "its caller does get the credentials"
    );
    let login = instances[1]["auth"]["headers"]["Authorization"]
        .as_str()
        .unwrap();
    server.api.until_status(&instances[3], "DOWN_SUCCESS").await;
    endpoint.script(
        "down",
        [
            Act::Answer,
            Act::error(
                400,
                "INVALID_BODY",
                &format!(
                    "no session {login} for {PLANTED}-token-{}",
                    id(&instances[1])
                ),
            ),
        ],
    );
    server.api.down(&instances[0]).await;
    server.api.down(&instances[1]).await;

    let lists = [
        "ls",
        "leaks",
        "app ls",
        "deployment ls",
        "scenarios",
        "snapshot ls",
        "token ls",
    ]
    .map(String::from);
    for line in lists.into_iter().chain(
        instances
            .iter()
            .map(|instance| format!("calls {}", id(instance))),
    ) {
        let shown = site.json(&line).await.to_string();
        assert!(
            !shown.contains(PLANTED) && !shown.contains(server.api.token.as_ref().unwrap()),
            "{line}: {shown}"
        );
    }
    assert_eq!(site.files_with_secrets(), Vec::<String>::new());
    std::fs::write(site.path("logs/control"), PLANTED).unwrap();
    assert_eq!(
        site.files_with_secrets().len(),
        1,
        "the search does find one that is there"
    );
}

#[tokio::test]
async fn the_call_log_masks_lists_of_secrets_urls_and_all_of_a_login() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    let reply = serde_json::json!({
        "auth": { "username": "PLANTED-user", "path": "/in/PLANTED" },
        "refs": {
            "tokens": [{ "id": "row-1", "value": "PLANTED-1" }],
            "secrets": [{ "value": "PLANTED-2" }],
            "apiKeys": ["PLANTED-3"],
            "Database": [{ "url": "postgres://shop:PLANTED-4@db/shop" }],
        },
        "refsToken": "$TOKEN",
    });
    endpoint.script("up", [Act::Reply(200, reply.to_string())]);
    let up = site.json("up standard").await;
    site.ok(&format!("down {}", id(&up))).await;

    let shown = site.json(&format!("calls {}", id(&up))).await.to_string();
    assert!(!shown.contains(PLANTED), "{shown}");
    assert!(shown.contains("row-1") && shown.contains("postgres://shop:[redacted]@db/shop"));
}

#[tokio::test]
async fn the_home_is_private_and_its_key_is_checked_and_rotated() {
    let (mut site, endpoint) = Site::with_app(Engine::Sqlite).await;
    let up = site.json("up standard").await;
    for file in ["home", "home/master.key", "home/setpiece.db"] {
        assert_eq!(
            std::fs::metadata(site.path(file))
                .unwrap()
                .permissions()
                .mode()
                & 0o077,
            0,
            "{file}"
        );
    }
    let key = |site: &Site| std::fs::read_to_string(site.path("home/master.key")).unwrap();
    let old = key(&site);
    let mut worker = site.worker("").await;
    site.run("key rotate")
        .await
        .exits(2)
        .says("does not have the new master key");
    assert_eq!(key(&site), old);
    worker.end_with(Signal::SIGTERM).await;
    site.ok("key rotate").await;
    assert!(key(&site) != old && key(&site).lines().count() == 1);
    assert_eq!(site.json(&format!("show {}", id(&up))).await, up);
    site.ok(&format!("down {}", id(&up))).await;
    assert!(endpoint.live().is_empty());

    std::fs::remove_file(site.path("home/master.key")).unwrap();
    site.run("ls").await.exits(2).says("its key is not in");
    site.set("SETPIECE_MASTER_KEY", old)
        .run("ls")
        .await
        .exits(2)
        .says("does not match this database");
    site.set("SETPIECE_MASTER_KEY", "PLANTED")
        .run("serve")
        .await
        .exits(2)
        .says("must be 64 hex digits, but has 7");
}

#[tokio::test]
async fn a_cluster_changes_its_key_without_stopping() {
    let (mut site, endpoint) = Site::with_app(Engine::Postgres).await;
    let (old, new) = (
        site.env["SETPIECE_MASTER_KEY"].clone(),
        site.ok("key generate").await.stdout,
    );
    let mut first = site.set("SETPIECE_OTHER_MASTER_KEYS", &new).serve("").await;
    endpoint.script("up", [Act::Reset]);
    let (failed, live) = (first.api.up().await, first.api.up().await);

    let second = site
        .set("SETPIECE_MASTER_KEY", &new)
        .set("SETPIECE_OTHER_MASTER_KEYS", &old)
        .serve("")
        .await;
    assert_eq!(state(&first.api.show(&second.api.up().await).await), UP);
    site.run("key rotate")
        .await
        .exits(1)
        .says("still encrypts with another key");
    first.process.end_with(Signal::SIGTERM).await;
    site.ok("key rotate").await;

    site.env.remove("SETPIECE_OTHER_MASTER_KEYS");
    for instance in [&failed, &live] {
        assert_eq!(
            site.json(&format!("show {}", id(instance))).await,
            *instance
        );
        site.ok(&format!("calls {}", id(instance))).await;
    }
    site.ok("snapshot begin next").await;
    assert_eq!(
        state(&site.json(&format!("down {}", id(&live))).await),
        DOWN
    );
    site.env.remove("SETPIECE_MASTER_KEY");
    site.run("ls")
        .await
        .exits(2)
        .says("required with PostgreSQL");
}
