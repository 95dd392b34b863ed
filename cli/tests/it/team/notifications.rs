//! Notifications, posted to a stand-in for Slack.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::post;
use serde_json::{Value, json};
use setpiece_testing::endpoint::PLANTED;
use setpiece_testing::site::recipe;
use setpiece_testing::{Act, Engine, Site, free_port, on_both_databases, until_true};
use tokio::net::TcpListener;

on_both_databases!(each_trouble_is_posted_once_by_several_processes_and_after_a_refusal);

const MENTION: &str = "<!channel> & co";

/// Refuses the first post. Returns its URL, and the bodies of all posts.
async fn start_slack() -> (String, Arc<Mutex<Vec<Value>>>) {
    let posts = Arc::new(Mutex::new(Vec::new()));
    let own = posts.clone();
    let take = async move |axum::Json(body): axum::Json<Value>| {
        let mut posts = own.lock().unwrap();
        posts.push(body);
        match posts.len() {
            1 => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::OK,
        }
    };
    let address = format!("127.0.0.1:{}", free_port());
    let path = format!("/services/{PLANTED}-hook");
    let listener = TcpListener::bind(&address).await.unwrap();
    tokio::spawn(axum::serve(listener, Router::new().route(&path, post(take))).into_future());
    (format!("http://{address}{path}"), posts)
}

async fn each_trouble_is_posted_once_by_several_processes_and_after_a_refusal(engine: Engine) {
    let (mut site, endpoint) = Site::with_app(engine).await;
    let recipes = json!([recipe("standard"), recipe("pooled"), recipe(MENTION)]);
    site.push("", &recipes).await.exits(0);
    let server = site.serve("").await;
    let api = &server.api;
    let stuck = api.up().await;
    endpoint.rule(|call| match call.action.as_str() {
        "discover" => Act::Answer,
        _ => Act::error(500, "INTERNAL_ERROR", "the endpoint's own words"),
    });
    api.ask_down(&stuck, 0).await;
    for _ in 0..3 {
        api.ask(60, json!({ "scenario": MENTION })).await.ok();
    }
    site.ok("pool set pooled --size 3").await;
    let (url, posts) = start_slack().await;
    site.set("SETPIECE_NOTIFY_URL", url);
    let _posters = [site.worker("").await, site.worker("").await];

    let taken = || {
        let posts = posts.lock().unwrap();
        let texts = posts.iter().skip(1).map(|it| it["text"].as_str().unwrap());
        texts.collect::<Vec<_>>().join("\n")
    };
    let expected = [
        "3 new leaks of \"&lt;!channel&gt; &amp; co\" at shop/default (endpoint_error)",
        "A tripped breaker of \"&lt;!channel&gt;",
        "A stopped pool of \"pooled\"",
        "1 failing teardown of \"standard\"",
    ];
    until_true("all are posted", async || {
        expected.iter().all(|words| taken().contains(words))
    })
    .await;
    // A later message shows that a turn has passed in which the others could have come again.
    let later = api.up().await;
    until_true("the later leak is posted", async || {
        taken().contains(later["id"].as_str().unwrap())
    })
    .await;

    let text = taken();
    for words in expected {
        assert_eq!(text.matches(words).count(), 1, "{words} in {text}");
    }
    assert!(
        !text.contains(PLANTED) && !text.contains("own words"),
        "{text}"
    );
    assert_eq!(posts.lock().unwrap()[1]["mrkdwn"], false);
    assert_eq!(site.files_with_secrets(), Vec::<String>::new());
}

#[tokio::test]
async fn a_wrong_url_is_refused_at_the_start_and_not_repeated() {
    let mut site = Site::new(Engine::Sqlite).await;
    site.set(
        "SETPIECE_NOTIFY_URL",
        format!("hooks.example.test/{PLANTED}"),
    );
    let refused = site.run("setpiece-worker").await.exits(2);
    refused.says("SETPIECE_NOTIFY_URL must be a whole");
    assert_eq!(site.files_with_secrets(), Vec::<String>::new());
}
