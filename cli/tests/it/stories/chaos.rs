//! Faults, as the actor and the app each see them.

use super::*;

#[tokio::test]
async fn each_kind_of_fault_hits_its_target_alone() {
    let (site, model, app) = stage().await;
    let chaos = "chaos:
  - { type: latency, target: /slow, delay_ms: 300, probability: 1 }
  - { type: Error, target: 'post /orders/{id}', code: 429, probability: 1 }
  - { type: timeout, target: /silent, delay_ms: 200, probability: 1 }
  - { type: partial_response, target: /cut, probability: 1 }
  - { type: error, target: app, probability: 0 }";
    let intent = format!(
        "GET /slow; POST /orders/7; GET /orders/7; GET {}/silent; PUT /cut | x; GET /slower; GET /here",
        app.url
    );
    story(&site, "rough", &intent, &["shows status:429"], chaos);
    let summary = site.json(&app.run("--runs 1")).await;
    let events = events(&site, &summary, "rough", 1);
    let statuses: Vec<_> = (0..6)
        .map(|number| events[number]["status"].as_u64())
        .collect();
    assert_eq!(
        statuses,
        [Some(200), Some(429), Some(200), None, None, Some(200)]
    );
    assert!(
        events[0]["duration_ms"].as_u64() >= Some(300)
            && events[3]["duration_ms"].as_u64() >= Some(200)
    );
    assert!(
        events[4]["error"]
            .as_str()
            .unwrap()
            .contains("before message length"),
        "{events}"
    );
    assert!(
        !events[6]["location"]
            .as_str()
            .unwrap()
            .starts_with(&app.url),
        "a redirect stays on the proxy"
    );
    // A request that is refused or times out never reaches the app, and one whose answer is cut does.
    assert_eq!(
        app.requests(),
        ["GET /slow", "GET /orders/7", "PUT /cut x", "GET /slower"]
    );
    assert_eq!(summary["stories"][0]["faultsInjected"], 4);
    assert!(model.heard("judgment")[0].contains(r#"{"type":"timeout","request":"GET /silent"}"#));
}

#[tokio::test]
async fn a_seed_gives_the_same_faults_however_many_run_at_once() {
    let (site, _model, app) = stage().await;
    story(
        &site,
        "flaky",
        &["GET /a"; 8].join("; "),
        &["lacks x!"],
        "chaos: [{ type: error, probability: 0.5 }]",
    );
    let statuses = async |flags: &str| {
        let summary = site.json(&app.run(&format!("--runs 3 {flags}"))).await;
        let of = |number| {
            events(&site, &summary, "flaky", number)
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["status"].to_string())
                .collect::<String>()
        };
        [1, 2, 3].map(of)
    };
    let first = statuses("--seed 1").await;
    assert!(
        first[0] != first[1] && first.concat().contains("500") && first.concat().contains("200"),
        "{first:?}"
    );
    assert_eq!(statuses("--seed 1 --jobs 3").await, first);
    assert_ne!(statuses("--seed 2").await, first);
}

#[tokio::test]
async fn a_command_reaches_each_service_through_its_own_proxy() {
    let ((site, _model, app), tracker) = (stage().await, App::start().await);
    let chaos = "chaos: [{ type: error, target: Tracker, code: 503, probability: 1 }]";
    story(
        &site,
        "file-a-bug",
        "File it",
        &["shows app 200 tracker 503"],
        chaos,
    );
    edit(
        &site,
        "file-a-bug",
        "context: {}",
        "context: { services: [tracker] }",
    );
    let script = r#"status() { curl -so /dev/null -w '%{http_code}' "$1/x"; }
echo "[\"app $(status "$SETPIECE_BASE_URL") tracker $(status "$SETPIECE_SERVICE_TRACKER_URL")\"]""#;
    let run = app.run(&format!("--runs 1 {}", actor(&site, script)));
    site.run(&run)
        .await
        .exits(2)
        .says("file-a-bug.scenario.yaml:8: the fault is for the service `tracker`");
    site.ok(&format!("{run} --service tracker={}", tracker.url))
        .await;
    assert_eq!(
        (app.requests(), tracker.requests()),
        (vec!["GET /x".to_owned()], vec![])
    );
    site.run(&format!("{run} --service tracker"))
        .await
        .exits(1)
        .says("faults injected: 2");

    edit(&site, "file-a-bug", "target: Tracker", "target: trakcer");
    site.run(&run)
        .await
        .exits(2)
        .says("did you mean `tracker`?");
    edit(&site, "file-a-bug", "target: trakcer", "target: /nowhere");
    site.run(&run).await.exits(1).says("no fault was injected");
}
