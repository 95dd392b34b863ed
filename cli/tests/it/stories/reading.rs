//! What helps the model through a large API: searching it, reading on in a body, and HTML as text.

use setpiece_testing::model::Turn;

use super::web_app::WebApp;
use super::*;

#[tokio::test]
async fn an_operation_that_the_outline_leaves_out_is_found_by_a_search() {
    let (site, model, app) = stage().await;
    let mut paths = serde_json::Map::new();
    for number in 0..400 {
        paths.insert(
            format!("/things/{number}"),
            json!({ "get": { "summary": "Get one of the many things" } }),
        );
    }
    paths.insert(
        "/refunds".into(),
        json!({ "post": { "summary": "Give money back to one of the many buyers" } }),
    );
    site.write(
        "api.json",
        json!({ "openapi": "3.1.0", "paths": paths }).to_string(),
    );
    story(&site, "find", "Get the things", &["lacks money back"], "");
    let search = json!({ "thought": "", "action": "SEARCH", "path": "refund" }).to_string();
    model.transcript().script.push_back(Turn::Say(search));

    site.ok(&app.run("--runs 1 --openapi api.json")).await;
    let heard = model.heard("move");
    assert!(!heard[0].contains("/refunds") && heard[0].contains("more operations"));
    assert!(heard[1].contains("/refunds"));
}

#[tokio::test]
async fn a_body_that_is_read_to_its_end_counts_as_whole() {
    let (site, model, app) = stage().await;
    let run = app.run("--runs 1 --json --max-body 4000");
    story(
        &site,
        "read",
        "GET /long; READ",
        &["lacks x!"],
        "anti_patterns: [shows Traceback]",
    );
    let summary = site.run(&run).await.exits(3).json();
    let body = &events(&site, &summary, "read", 1)[0]["response_body"];
    assert_eq!(body["characters_left_out"], 1_000);

    edit(&site, "read", "READ", "READ; READ; READ");
    let summary = site.ok(&run).await.json();
    let events = events(&site, &summary, "read", 1);
    assert_eq!(events[0]["response_body"], "é".repeat(9_000));
    assert_eq!(events[1], "The user stopped here.");
    let heard = model.heard("move").pop().unwrap();
    assert_eq!(heard.matches('é').count(), 9_000);
    assert!(heard.contains("There is no more to read"));
}

#[tokio::test]
async fn html_comes_as_text_with_its_links_and_a_forms_token_can_be_sent_back() {
    let (site, model, _) = stage().await;
    let page = format!(
        r#"<script>{}</script><ul><li class=issue><a href="/issues/1">Printer <b>jams</b></a></ul>
<form method=post action=/issues><input type=hidden name=csrf_token value=PLANTED-csrf></form>"#,
        "let padding;".repeat(3_000)
    );
    let app = WebApp::start(&[("/issues", &page)]).await;
    story(
        &site,
        "list",
        "GET /issues",
        &["shows Printer jams"],
        "anti_patterns: [shows padding]",
    );
    let send_back = json!({ "thought": "", "action": "POST", "path": "/issues", "body": "csrf_token={{secret.1}}" });
    let turns = [Turn::Usual, Turn::Say(send_back.to_string())];
    model.transcript().script.extend(turns);

    let summary = site
        .json(&format!("story run --runs 1 --base-url {}", app.url))
        .await;
    let expected = r#"<a href="/issues/1">Printer jams</a>
<form method="post" action="/issues"><input type="hidden" name="csrf_token" value="{{secret.1}}"></form>"#;
    assert_eq!(
        events(&site, &summary, "list", 1)[0]["response_body"],
        expected
    );
    assert_eq!(
        app.requests("POST"),
        ["POST /issues  csrf_token=PLANTED-csrf"]
    );
}
