//! The model and the user's command as actors.

use setpiece_testing::shop::{Sdk, Shop};
use setpiece_testing::{on_both_databases, until_true};

use super::*;

on_both_databases!(each_trajectory_has_its_own_data_and_a_real_bug_fails_the_story);

async fn each_trajectory_has_its_own_data_and_a_real_bug_fails_the_story(engine: Engine) {
    let mut site = Site::new(engine).await;
    let model = Model::start(&mut site).await;
    // With shared data, the second trajectory would find no Teapot.
    let criteria = [
        "shows item:Teapot",
        "shows status:404",
        "shows email:{{refs.User.0.email}}",
    ];
    story(
        &site,
        "cancel",
        "GET /orders; DELETE /orders/$ID; GET /orders/$ID; GET /me",
        &criteria,
        "anti_patterns: [shows Traceback]",
    );

    let shop = Shop::start(&site, Sdk::Python, &[]).await;
    let summary = site
        .json(&format!(
            "story run --runs 6 --scenario standard {}",
            shop.flags(&site)
        ))
        .await;
    assert_eq!(scores(&summary), ["cancel passed 6/6"]);
    assert_eq!(summary["tokens"], json!({ "input": 3_600, "output": 360 }));
    assert_eq!(
        (
            shop.rows().await,
            site.json("ls").await.as_array().unwrap().len()
        ),
        (0, 6)
    );
    assert!(
        model
            .heard("move")
            .iter()
            .all(|heard| !heard.contains("shows ")
                && heard.contains("body {item*: string, cents*: integer"))
    );
    assert!(
        model
            .heard("judgment")
            .iter()
            .all(|heard| !heard.contains("All is going well"))
    );

    site.ok("story report --html page.html").await;
    let page = std::fs::read_to_string(site.path("work/page.html")).unwrap();
    assert!(page.contains("shows email:owner-") && !page.contains("{{refs."));

    let forgetful = Shop::start(&site, Sdk::Python, &[("FORGET_TO_DELETE", "1")]).await;
    let failed = site
        .run(&format!(
            "story run --runs 6 --junit junit.xml --scenario standard {}",
            forgetful.flags(&site)
        ))
        .await;
    failed
        .exits(1)
        .says("0 of 6 satisfactory")
        .says("unmet 6 times: shows status:404")
        .says("a regression from 100% (6 of 6)");
    assert!(
        std::fs::read_to_string(site.path("work/junit.xml"))
            .unwrap()
            .contains(r#"failures="1""#)
    );
    assert_eq!(forgetful.rows().await, 0);
}

fn stored_secrets(site: &Site) -> String {
    let found = std::process::Command::new("grep")
        .args(["-r", "PLANTED"])
        .args(["runs", "history"].map(|it| site.path("work/.scenarios").join(it)))
        .output();
    String::from_utf8(found.unwrap().stdout).unwrap()
}

#[tokio::test]
async fn credentials_are_used_by_the_model_without_reaching_it() {
    let ((mut site, endpoint), app) = (Site::with_app(Engine::Sqlite).await, App::start().await);
    let model = Model::start(&mut site).await;
    let intent = r#"POST /form | {"p": "{{phrase}}", "q": "PLANTED-written"}; GET /login; GET /mine | | Authorization: Bearer GRANTED"#;
    story(
        &site,
        "log-in",
        intent,
        &["lacks {{phrase}}!", "lacks PLANTED-written!"],
        "",
    );
    edit(
        &site,
        "log-in",
        "context: {}",
        "context: { data: { old_password: PLANTED-written, token: expired } }",
    );
    let summary = site.json(&app.run("--runs 1 --scenario standard")).await;

    let requests = app.requests();
    assert!(
        requests[0].starts_with(r#"POST /form {"p": "PLANTED-password", "q": "PLANTED-written"} "#),
        "{requests:?}"
    );
    assert!(
        requests[1].starts_with("GET /mine  Bearer PLANTED-access ")
            && requests[1].contains("sid=PLANTED-cookie"),
        "{requests:?}"
    );
    let heard = json!(model.transcript().requests).to_string();
    assert!(
        !heard.contains("PLANTED") && heard.contains("expired"),
        "{heard}"
    );
    assert!(
        events(&site, &summary, "log-in", 1)[1]["response_body"]["next"]
            .as_str()
            .unwrap()
            .starts_with("/reset?token={{secret.")
    );
    assert_eq!(
        (stored_secrets(&site), endpoint.live()),
        (String::new(), vec![])
    );
}

#[tokio::test]
async fn the_model_reaches_the_base_urls_origin_alone_and_within_its_budget() {
    let ((site, model, app), other) = (stage().await, App::start().await);
    let (own, elsewhere) = (&app.url, &other.url);
    let host = elsewhere.trim_start_matches("http://");
    let intent = format!(
        "GET {elsewhere}/a; GET {own}//{host}/b; GET {own}@{host}/c; GET /../d; GET {own}/api/e; GET /api/f; GET g; GET /never"
    );
    story(&site, "roam", &intent, &["shows ran out of requests"], "");
    let summary = site
        .json(&format!(
            "story run --runs 1 --max-steps 7 --base-url {own}/api"
        ))
        .await;
    let refused = events(&site, &summary, "roam", 1)
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["not_sent"].is_string())
        .count();
    assert_eq!(
        (refused, other.requests(), model.heard("move").len()),
        (4, vec![], 8)
    );
    assert_eq!(
        app.requests(),
        [
            "GET /api/openapi.json",
            "GET /api/e",
            "GET /api/f",
            "GET /api/g"
        ]
    );
}

#[tokio::test]
async fn text_from_the_app_stays_inside_its_event() {
    let (site, model, app) = stage().await;
    story(
        &site,
        "lured",
        "GET /lure; GET /long",
        &["shows nothing of the kind"],
        "",
    );
    let summary = site.run(&app.run("--runs 1 --json")).await.exits(1).json();
    let heard = &model.heard("judgment")[0];
    let starting = |start| heard.lines().filter(|line| line.starts_with(start)).count();
    assert_eq!(
        (
            starting("Event "),
            starting("statement_"),
            starting("Statements:")
        ),
        (3, 1, 1),
        "{heard}"
    );
    assert!(
        [heard, &model.heard("move")[2]]
            .iter()
            .all(|heard| !heard.contains("<|im_") && heard.contains(r"\u003c|im_end"))
    );
    assert_eq!(
        events(&site, &summary, "lured", 1)[1]["response_body"]["characters_left_out"],
        1_000
    );
}

#[tokio::test]
async fn a_command_gets_the_briefing_and_the_instance_but_no_criteria() {
    let (mut site, endpoint) = Site::with_app(Engine::Sqlite).await;
    let model = Model::start(&mut site).await;
    story(
        &site,
        "own",
        "Sign in as {{login}}",
        &["shows final_state:{page:home}", "shows owner-{{testRunId}}"],
        "",
    );
    let script = r#"cat > briefing.json; test -s "$SETPIECE_STORAGE_STATE" || exit; sleep 1000 &
printf '{"events": [%s, %s, "%s"], "final_state": {"page": "home"}}' "$(cat briefing.json)" "$(cat "$SETPIECE_INSTANCE_FILE")" "$SETPIECE_LLM_KEY"; exit 1"#;
    let summary = site
        .json(&format!(
            "story run --runs 2 -j 1 --scenario standard {}",
            actor(&site, script)
        ))
        .await;
    assert_eq!(scores(&summary), ["own passed 2/2"]);
    let briefing = std::fs::read_to_string(site.path("work/briefing.json")).unwrap();
    assert!(
        briefing.contains("Sign in as owner-")
            && briefing.contains("PLANTED")
            && !briefing.contains("shows"),
        "{briefing}"
    );
    assert!(
        model.heard("move").is_empty() && !model.heard("judgment").concat().contains("PLANTED")
    );
    assert_eq!(
        (stored_secrets(&site), endpoint.live()),
        (String::new(), vec![])
    );
}

#[tokio::test]
async fn a_command_that_gives_no_trajectory_gives_no_verdict_and_is_not_left_running() {
    let (site, model, _) = stage().await;
    story(&site, "own", "Anything", &["lacks x"], "");
    for (script, cause) in [
        ("echo starting; echo '[1]'", "printed no trajectory"),
        (r#"echo '{"evnets": [1]}'"#, "printed no events"),
        (
            "echo \"broke at $SETPIECE_LLM_KEY\" >&2; exit 7",
            "broke at {{secret.",
        ),
        ("yes", "over the limit of 4 MiB"),
    ] {
        let failed = site
            .run(&format!("story run --runs 9 {}", actor(&site, script)))
            .await;
        failed
            .exits(3)
            .says(cause)
            .says("no verdict for 6: not tried");
    }
    let hangs = actor(&site, "sleep 1000 & echo $! > pid; wait");
    site.run(&format!("story run --runs 1 --time-limit 2s {hangs}"))
        .await
        .exits(3)
        .says("took more than 2s");
    let pid = std::fs::read_to_string(site.path("work/pid")).unwrap();
    let state = || {
        std::process::Command::new("ps")
            .args(["-o", "state=", "-p", pid.trim()])
            .output()
            .unwrap()
            .stdout
    };
    until_true("its child has ended", async || {
        matches!(state().first(), None | Some(b'Z'))
    })
    .await;
    assert!(model.heard("judgment").is_empty());
}

#[tokio::test]
async fn nothing_is_judged_when_the_app_is_down_or_a_token_has_no_value() {
    let (site, model, app) = stage().await;
    let run = format!(
        "story run --runs 1 --base-url http://127.0.0.1:{}",
        setpiece_testing::free_port()
    );
    for chaos in ["", "chaos: [{ type: error, target: /a, probability: 1 }]"] {
        story(
            &site,
            "quiet",
            "GET /a; GET /b",
            &["lacks Traceback"],
            chaos,
        );
        site.run(&run)
            .await
            .exits(3)
            .says("the app answered no request")
            .says("give `--openapi`");
    }
    story(
        &site,
        "quiet",
        "GET /a",
        &["shows {{refs.User.0.email}}"],
        "",
    );
    site.run(&app.run(""))
        .await
        .exits(3)
        .says("Tokens come from the instance");
    assert!(model.heard("judgment").is_empty() && app.requests().is_empty());
}

#[tokio::test]
async fn a_daemon_does_not_hold_a_trajectory_up_and_a_leaked_password_can_be_judged() {
    let (mut site, model, _) = stage().await;
    story(
        &site,
        "own",
        "Anything",
        &["lacks x!"],
        "anti_patterns: [shows PLANTED]",
    );
    edit(
        &site,
        "own",
        "context: {}",
        "context: { password: PLANTED }",
    );
    let daemon = r#"python3 -c 'import os, time
if not os.fork():
    os.setsid()
    while os.path.exists("actor.sh"): time.sleep(0.1)'"#;
    let script = format!("{daemon}\nsleep 0.2; echo \"[\\\"PLANTED and $TEST_PASSWORD\\\"]\"");
    let run = format!(
        "story run --runs 1 --time-limit 60s {}",
        actor(&site, &script)
    );
    let output = site.set("TEST_PASSWORD", "hunter").run(&run).await;
    output
        .exits(1)
        .says("anti-pattern once: shows {{secret.1}}");
    assert!(!model.heard("judgment")[0].contains("hunter"));
}
