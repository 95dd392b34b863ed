//! Contracts, against the example shop and against a server that echoes.

mod conformance;
mod crawl;
mod values;
mod verdicts;
mod web;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::{any, get};
use axum::{Json, Router};
use serde_json::{Value, json};
use setpiece_testing::process::{Output, Signal};
use setpiece_testing::shop::{Sdk, Shop};
use setpiece_testing::{Act, Endpoint, Engine, Site, repository, until_true};

fn copy_example(site: &Site, name: &str) -> String {
    let text = std::fs::read_to_string(repository().join("examples/contracts").join(name)).unwrap();
    site.write(name, &text);
    text
}

/// Answers with what it was sent, and counts the requests under `/count`.
async fn echo_server() -> (String, Arc<AtomicUsize>) {
    let echo = async |request: Request| {
        let (head, body) = request.into_parts();
        let headers: serde_json::Map<_, _> = head
            .headers
            .iter()
            .map(|(name, value)| (name.to_string(), json!(value.to_str().unwrap())))
            .collect();
        let text = String::from_utf8(axum::body::to_bytes(body, usize::MAX).await.unwrap().into())
            .unwrap();
        Json(
            json!({ "uri": head.uri.to_string(), "headers": headers, "json": text.parse::<Value>().ok(), "text": text }),
        )
    };
    let count = Arc::new(AtomicUsize::new(0));
    let counter = count.clone();
    let router = Router::new()
        .route("/count", any(async move || Json(counter.fetch_add(1, Relaxed) + 1)))
        .route("/login", any(async || ([("set-cookie", "sid=PLANTED-cookie; HttpOnly"), ("location", "/next?a=1")], Json(json!({ "access_token": "PLANTED-access", "odd": "a/b?c=\"d\"&e", "n": 7 })))))
        .route("/away", get(async || (StatusCode::FOUND, [("location", "http://127.0.0.1:1/")])))
        .route("/hang", get(std::future::pending::<()>))
        .route("/spec", get(async || "openapi: 3.0.0\npaths:\n  /things:\n    get: { responses: { 200: {} } }\n  /things/{id}:\n    delete: {}\n"))
        .fallback(echo);
    (setpiece_testing::serve(router).await, count)
}

/// Runs one contract, as the file `a.yaml`.
async fn run(url: &str, contract: &str, flags: &str) -> Output {
    let site = Site::new(Engine::Sqlite).await;
    site.write("a.yaml", contract);
    site.run(format!("contract run a.yaml --base-url {url} {flags}").trim_end())
        .await
}

fn outcomes(report: &Value) -> Vec<&str> {
    report["checks"][0]["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["outcome"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn a_contract_passes_on_fresh_data_and_fails_where_the_backend_forgets_to_delete() {
    let site = Site::new(Engine::Sqlite).await;
    let text = copy_example(&site, "order-lifecycle.yaml");
    copy_example(&site, "access.yaml");
    site.write(
        "windows.yaml",
        format!(
            "\u{feff}{}",
            text.replace("DELETE", "delete").replace('\n', "\r\n\r\n")
        ),
    );
    let shop = Shop::start(&site, Sdk::Python, &[]).await;
    site.ok(&format!(
        "contract run order-lifecycle.yaml windows.yaml access.yaml --scenario standard {}",
        shop.flags(&site)
    ))
    .await
    .says("3 passed, 0 failed");
    assert_eq!(
        (
            shop.rows().await,
            site.json("ls").await.as_array().unwrap().len()
        ),
        (0, 4)
    );

    let forgetful = Shop::start(&site, Sdk::Python, &[("FORGET_TO_DELETE", "1")]).await;
    let line = format!(
        "contract run order-lifecycle.yaml --scenario standard {}",
        forgetful.flags(&site)
    );
    let report = site
        .run(&format!("{line} --json --junit reports/junit.xml"))
        .await
        .exits(1)
        .json();
    assert_eq!(
        outcomes(&report),
        ["passed", "passed", "passed", "passed", "failed", "passed"]
    );
    let failure = &report["checks"][0]["steps"][4];
    assert_eq!(
        text.lines()
            .nth(failure["line"].as_u64().unwrap() as usize - 1),
        Some("    expect: 404")
    );
    assert_eq!(
        (&failure["expected"], &failure["actual"]),
        (&json!("404"), &json!("200"))
    );
    assert!(
        std::fs::read_to_string(site.path("work/reports/junit.xml"))
            .unwrap()
            .contains(r#"tests="6""#)
    );
    site.run(&line)
        .await
        .exits(1)
        .says(&format!(
            "order-lifecycle.yaml:{}: the status is wrong",
            failure["line"]
        ))
        .says("-H 'cookie: [redacted]'");
    assert_eq!(forgetful.rows().await, 0);
}

#[tokio::test]
async fn values_are_chained_and_escaped_for_where_they_land() {
    let (mut site, (url, _)) = (Site::new(Engine::Sqlite).await, echo_server().await);
    site.write(
        "chain.yaml",
        r#"name: chain
credentialTag: editor
steps:
  - path: /login
    extract: { odd: $.odd, n: $.n, next: "header:Location" }
  - method: post
    path: /things/{{odd}}?q={{odd}}
    query: { list: [1, "{{odd}}"] }
    headers: { X-Odd: "{{odd}}" }
    body: '{"in": "<{{odd}}>", "out": {{odd}}, "n": {{n}}}'
    expectJson:
      $.uri: /things/a%2Fb%3Fc%3D%22d%22%26e?q=a%2Fb%3Fc%3D%22d%22%26e&list=1&list=a%2Fb%3Fc%3D%22d%22%26e
      $.json: { equals: { in: "<{{odd}}>", out: "{{odd}}", n: 7 } }
      $.headers: { contains: { x-odd: "{{odd}}", authorization: Bearer given, cookie: sid=PLANTED-cookie, content-type: application/json } }
  - method: PUT
    path: "{{next}}"
    body: { n: "{{n}}", country: no }
    credentialTag: none
    expectJson:
      $.uri: /next?a=1
      $.text: '{"n":7,"country":"no"}'
      $.headers['authorization','cookie']: { exists: false }
  - method: POST
    path: /form
    form: { a: "{{odd}}" }
    expectJson: { $.text: a=a%2Fb%3Fc%3D%22d%22%26e }
  - path: /count
    retry: { for: 30s, every: 10ms }
    expectBody: 3
  - path: /never
    skip: not ready
"#,
    );
    let report = site
        .set("SETPIECE_CREDENTIAL_EDITOR", "Bearer given")
        .json(&format!("contract run chain.yaml --base-url {url}"))
        .await;
    assert_eq!(
        outcomes(&report),
        ["passed", "passed", "passed", "passed", "passed", "skipped"]
    );
    assert!(!site.path("home").exists(), "no database is needed");
}

#[tokio::test]
async fn a_failure_ends_the_steps_runs_finally_and_shows_no_secret() {
    let (mut site, (url, count)) = (Site::new(Engine::Sqlite).await, echo_server().await);
    site.write(
        "fails.yaml",
        r#"name: "<fails> & \u001b[2J"
steps:
  - path: /login
    extract: { t: $.access_token }
  - method: POST
    path: /echo?key={{env.BYPASS}}
    headers: { X-Mine: "{{t}}" }
    body: { password: "PLANTED \"typed\"" }
    expectJson: { $: { length: 0 } }
    extract: { made: $.uri }
  - path: /count
    extract: { never: $ }
finally:
  - path: /count?{{made}}
  - path: /count?{{never}}
"#,
    );
    let failed = site
        .set("SETPIECE_LOG", "warn")
        .run(&format!(
            "contract run fails.yaml --base-url {url} --json --junit junit.xml"
        ))
        .await
        .exits(1);
    assert_eq!(
        (outcomes(&failed.json()), count.load(Relaxed)),
        (vec!["passed", "failed", "skipped", "passed", "skipped"], 1)
    );
    let junit = std::fs::read_to_string(site.path("work/junit.xml")).unwrap();
    assert!(
        !(failed.stdout.clone() + &junit).contains("PLANTED")
            && junit.contains("&lt;fails&gt; &amp;")
            && !junit.contains('\u{1b}'),
        "{failed:?}"
    );
}

#[tokio::test]
async fn requests_go_only_where_the_contract_says() {
    let (site, (url, _)) = (Site::new(Engine::Sqlite).await, echo_server().await);
    for (value, path, cause) in [
        ("http://127.0.0.1:1/", "{{v}}", "not the base URL's origin"),
        ("..", "/a/{{v}}", "as a segment"),
        ("", "/a/{{v}}", "is empty"),
    ] {
        site.write("a.yaml", json!({ "name": "a", "variables": { "v": value }, "steps": [{ "path": "/away", "expect": 302 }, { "path": path }] }).to_string());
        site.run(&format!("contract run a.yaml --base-url {url}"))
            .await
            .exits(3)
            .says("1 of 2 steps passed")
            .says(cause);
    }
}

#[tokio::test]
async fn exit_codes_tell_a_bad_file_from_a_missing_instance() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    site.write(
        "bad.yaml",
        "name: a\nsteps:\n  - path: /\n    expcet: 200\n",
    );
    site.write("good.yaml", "name: a\nsteps:\n  - path: /\n");
    site.run("contract run good.yaml bad.yaml --scenario standard")
        .await
        .exits(2)
        .says("bad.yaml:4: unknown key `expcet`; did you mean `expect`?");
    site.run("contract run good.yaml")
        .await
        .exits(2)
        .says("--base-url");
    assert!(endpoint.calls("up").is_empty());
    endpoint.script("up", [Act::error(401, "INVALID_SIGNATURE", "no")]);
    site.run("contract run good.yaml --scenario standard")
        .await
        .exits(3)
        .says("no instance of `standard`");
}

#[tokio::test]
async fn a_failed_teardown_fails_the_run_only_if_no_server_has_the_token() {
    let (site, endpoint, server) = crate::serving(Engine::Sqlite, &[]).await;
    let (url, _) = echo_server().await;
    let refusal = Act::error(403, "INVALID_REFS_TOKEN", "Invalid refs token");
    endpoint.script("down", vec![refusal; 2]);
    let remote = Site::remote(&server.api).await;
    let line = format!("contract run a.yaml --scenario standard --base-url {url}");
    for (site, code) in [(&site, 1), (&remote, 0)] {
        site.write("a.yaml", "name: a\nsteps: [{ path: / }]");
        let output = site.run(&line).await.exits(code);
        output.says("1 passed").says("could not be torn down");
    }
}

#[tokio::test]
async fn an_interrupted_run_cleans_up_and_files_run_side_by_side() {
    let ((site, endpoint), (url, count)): ((Site, Endpoint), _) =
        (Site::with_app(Engine::Sqlite).await, echo_server().await);
    for number in 0..5 {
        site.write(
            &format!("contracts/{number}.yml"),
            "name: a\nsteps:\n  - path: /count\n  - path: /hang\nfinally:\n  - path: /count\n",
        );
    }
    let mut run = site.start(&format!(
        "contract run --scenario standard --jobs 3 --base-url {url}"
    ));
    until_true("three are under way", async || count.load(Relaxed) == 3).await;
    run.end_with(Signal::SIGTERM).await.exits(143);
    assert_eq!(
        (
            count.load(Relaxed),
            endpoint.calls("up").len(),
            endpoint.live().len()
        ),
        (6, 3, 0)
    );
}

#[tokio::test]
async fn a_scaffold_is_saved_and_runs_without_its_gaps() {
    let (site, (url, _)) = (Site::new(Engine::Sqlite).await, echo_server().await);
    site.ok(&format!("contract digest {url}/spec"))
        .await
        .says("2 operations");
    let scaffold = site
        .ok(&format!("contract scaffold {url}/spec"))
        .await
        .stdout;
    site.write("new.yaml", &scaffold);
    site.ok("contract save new.yaml")
        .await
        .says("contracts/api.yaml");
    assert_eq!(
        outcomes(&site.json(&format!("contract run --base-url {url}")).await),
        ["passed", "skipped"]
    );
    site.write("other.yaml", "name: API\nsteps: [{ path: /other }]");
    site.run("contract save other.yaml")
        .await
        .exits(2)
        .says("--force");
    assert_eq!(
        std::fs::read_to_string(site.path("work/contracts/api.yaml")).unwrap(),
        scaffold
    );
    site.run("contract digest other.yaml")
        .await
        .exits(2)
        .says("not an OpenAPI document");
}
