//! The command line's own behaviour.

use serde_json::json;
use setpiece_testing::api::id;
use setpiece_testing::process::Signal;
use setpiece_testing::site::recipe;
use setpiece_testing::{Act, Endpoint, Engine, Site, until_true};

#[tokio::test]
async fn the_demo_tells_the_whole_story_and_leaves_nothing() {
    let mut site = Site::new(Engine::Sqlite).await;
    site.env.remove("SETPIECE_HOME");
    let user_home = site.path("work");
    site.set("HOME", user_home.display())
        .set("SETPIECE_URL", "http://127.0.0.1:1");
    site.ok("demo")
        .await
        .says("shops 2, users 1, orders 2, payments 1\n\n4.")
        .says("older row stays\n   Rows: shops 1, users 0, orders 0, payments 0");
    assert_eq!(
        ["work", "tmp"].map(|folder| std::fs::read_dir(site.path(folder)).unwrap().count()),
        [0, 0]
    );
}

#[tokio::test]
async fn resolve_prints_what_up_sends() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    let up = site.json("up standard").await;
    assert_eq!(
        site.ok(&format!(
            "recipes resolve pushed.json standard --id {}",
            id(&up)
        ))
        .await
        .json(),
        endpoint.calls("up")[0].body["create"]
    );
    assert_eq!(
        site.json("recipes check pushed.json").await["fingerprint"],
        site.json("snapshot ls").await[0]["fingerprint"]
    );
}

#[tokio::test]
async fn wrong_usage_exits_with_2_and_names_the_cause() {
    let (mut site, endpoint) = Site::with_app(Engine::Sqlite).await;
    site.write("broken.json", "{");
    site.env.remove("SETPIECE_SDK_SECRET");
    for (line, cause) in [
        ("up nope", "no scenario `nope`"),
        ("up standard --ttl 30", "with its unit"),
        ("up standard --subject 4711", "`run:ID`"),
        ("up standard --no-wait", "needs a worker"),
        ("up standard --app nope", "no app `nope`"),
        (
            &format!("up standard --url {}", endpoint.url("sdk")),
            "--recipes",
        ),
        (
            &format!("app add other --url {}", endpoint.url("sdk")),
            "SETPIECE_SDK_SECRET",
        ),
        (
            "deployment add a --url localhost:3000",
            "whole http:// or https:// address",
        ),
        (
            "deployment add a --url http://a.test --header-env k=UNSET",
            "is not set",
        ),
        ("deployment rm ..", "no deployment"),
        ("recipes check missing.json", "cannot read missing.json"),
        ("recipes check broken.json", "broken.json:1: "),
        ("down", "required"),
        ("ls --status nope", "UP_SUCCESS"),
    ] {
        assert_eq!(site.run(line).await.exits(2).says(cause).stdout, "");
    }
    site.set("SETPIECE_RETENTION", "soon")
        .run("ls")
        .await
        .exits(2)
        .says("SETPIECE_RETENTION must be a duration");
}

#[tokio::test]
async fn each_repository_gets_an_app_of_its_own() {
    let (site, endpoint) = (Site::new(Engine::Sqlite).await, Endpoint::start().await);
    let mut apps = Vec::new();
    for (repository, folder) in [("a/shop", "e2e"), ("a/shop", "."), ("b/shop", ".")] {
        for file in [".git", "e2e/spec"] {
            site.write(&format!("{repository}/{file}"), "");
        }
        site.write(
            &format!("{repository}/autonoma/scenario-recipes.json"),
            json!([recipe("standard")]).to_string(),
        );
        let mut command =
            site.command(&format!("up standard --json --url {}", endpoint.url("sdk")));
        apps.push(
            site.spawn(command.current_dir(site.path("work").join(repository).join(folder)))
                .output()
                .await
                .exits(0)
                .json()["app"]
                .clone(),
        );
    }
    assert!(apps[0] == apps[1] && apps[1] != apps[2], "{apps:?}");
}

#[tokio::test]
async fn the_environment_form_keeps_values_as_text() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    let password = "it's $(touch ran) `touch ran`\n\"two\" lines";
    let auth = json!({ "credentials": { "password": password }, "headers": { "X-Api-Key": 7 }, "cookies": [{ "name": "a", "value": "1" }, { "name": "b", "value": "2" }] });
    endpoint.script(
        "up",
        [Act::Reply(
            200,
            json!({ "auth": auth, "refsToken": "$TOKEN" }).to_string(),
        )],
    );
    let exports = site.write("exports", site.ok("up standard --output env").await.stdout);
    let script = r#". "$0"; printf '%s|' "$SETPIECE_LOGIN_PASSWORD" "$SETPIECE_HEADER_X_API_KEY" "$SETPIECE_COOKIE""#;
    let shell = site
        .spawn(
            std::process::Command::new("sh")
                .args(["-c", script])
                .arg(exports)
                .current_dir(site.path("work")),
        )
        .output()
        .await;
    assert_eq!(shell.stdout, format!("{password}|7|a=1; b=2|"));
    let state = site
        .ok(&format!(
            "show {} --output storage-state",
            endpoint.live()[0]
        ))
        .await
        .json();
    assert_eq!(state["cookies"][1]["domain"], "127.0.0.1");
}

#[tokio::test]
async fn an_embedded_command_works_only_its_own_jobs_and_sweep_works_all() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    let server = site.serve("--no-worker --no-scheduler").await;
    let mut downs_only = site.worker("--queues down").await;
    let (others, own) = (
        server.api.queue_up().await,
        site.json("up standard --ttl 1s").await,
    );
    assert_eq!(
        (
            server.api.show(&others).await["status"].as_str(),
            endpoint.live()
        ),
        (Some("REQUESTED"), vec![id(&own).to_owned()])
    );
    downs_only.end_with(Signal::SIGTERM).await.exits(0);
    until_true("a sweep finds it expired", async || {
        site.json("sweep").await["expired"] == 1
    })
    .await;
    assert!(endpoint.live().is_empty());

    let _worker = site.worker("").await;
    server
        .api
        .until_status(&site.json("up standard --no-wait").await, "UP_SUCCESS")
        .await;
}

#[tokio::test]
async fn a_teardown_that_keeps_failing_stays_queued() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    let up = site.json("up standard").await;
    endpoint.rule(|call| {
        if call.action == "down" {
            Act::Refuse(503, String::new())
        } else {
            Act::Answer
        }
    });
    // With a worker alive, the commands start no sweep of their own.
    let mut worker = site.worker("").await;
    let line = format!("down {}", id(&up));
    let (down, run) = tokio::join!(site.run(&line), site.run("run standard -- exit 3"));
    down.exits(1).says("stays queued");
    run.exits(3).says("stays queued");
    worker.end_with(Signal::SIGTERM).await;
    endpoint.rule(|_| Act::Answer);
    site.ok("sweep").await;
    assert!(endpoint.live().is_empty());
}

#[tokio::test]
async fn doctor_names_what_is_wrong() {
    let (mut site, endpoint) = Site::with_app(Engine::Sqlite).await;
    site.ok("doctor")
        .await
        .says("knows 2 models")
        .says("none is running");
    let mut worker = site.worker("--queues up").await;
    site.ok("doctor").await.says("1 for ups, 0 for downs");
    worker.end_with(Signal::SIGTERM).await;
    let server = site.serve("--no-worker").await;
    endpoint.ledger().secret = "changed".into();
    let findings = Site::remote(&server.api)
        .await
        .run("doctor --json")
        .await
        .exits(1)
        .json();
    let failed: Vec<_> = findings
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["ok"] == false)
        .map(|finding| &finding["check"])
        .collect();
    assert_eq!(failed, ["workers", "shop/default"]);
    site.set("SETPIECE_MASTER_KEY", "0".repeat(64))
        .run("doctor")
        .await
        .exits(1)
        .says("does not match");
    site.ok("completions bash").await.says("rotate-secret");
}

#[tokio::test]
async fn operators_get_json_logs_and_metrics() {
    let (_site, endpoint, server) = crate::serving(
        Engine::Sqlite,
        &[("SETPIECE_LOG_FORMAT", "json"), ("SETPIECE_LOG", "info")],
    )
    .await;
    endpoint.script("up", [Act::Reset]);
    let (failed, _live) = (server.api.up().await, server.api.up().await);
    let lines: Vec<serde_json::Value> = server
        .process
        .stderr()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(
        lines
            .iter()
            .any(|line| line["instance"] == failed["id"] && line["code"] == "connection_lost")
    );
    let metrics = server
        .api
        .send("GET", "/metrics", serde_json::Value::Null)
        .await
        .text;
    for name in [
        "live_instances",
        "leaks",
        "ups_total",
        "failed_ups_total",
        "up_duration_seconds_count",
    ] {
        assert!(
            metrics.contains(&format!("setpiece_{name}{{app=\"shop\"}} 1\n")),
            "{name} in {metrics}"
        );
    }
}

#[tokio::test]
async fn an_empty_header_is_refused_and_not_left_out() {
    let (site, endpoint) = (
        Site::new(Engine::Sqlite).await,
        setpiece_testing::Endpoint::start().await,
    );
    site.run(&format!(
        "app add shop --url {} --header=",
        endpoint.url("sdk")
    ))
    .await
    .exits(2)
    .says("with a colon");
}
