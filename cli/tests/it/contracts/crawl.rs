//! `contract crawl`, in a real browser. `e2e/crawl.test.js` tries its selectors in Playwright.

use setpiece_testing::free_port;

use super::*;
use crate::stories::web_app::WebApp;

const HOME: &str = r#"<title>Home</title>
<a href=/orders#top>Orders</a> <a href=/orders?page=2>More</a> <a href=/moved>Moved</a> <a href=/gone>Gone</a>
<a href=/logout>Bye</a> <a href=/leave>Sign out</a> <a href=/sneaky>Help</a> <a href=/auto>Auto</a>
<a href=/orders/1 data-method=delete>Delete</a> <a href=/purge>Purge</a> <a href=mailto:a@example.test>Mail</a>
<a href="/reset?token=PLANTED-reset">$AUTHORIZATION</a>
<form method=post action=/orders><label>Item <input name=item required value=PLANTED-value></label><button>Order</button></form>
<script>
  fetch("/api/news?api_key=PLANTED-key").then(async (answer) => document.body.insertAdjacentHTML("beforeend", await answer.text()));
</script>"#;

fn urls(pages: &Value) -> Vec<&str> {
    let pages = pages.as_array().unwrap().iter();
    pages.map(|page| page["url"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_crawl_lists_pages_after_their_scripts_and_changes_nothing() {
    let (site, endpoint) = Site::with_app(Engine::Sqlite).await;
    let other = WebApp::start(&[]).await;
    let orders = format!("<a href={}/shop>Elsewhere</a>", other.url);
    let auto =
        "<form method=post action=/orders></form><script>document.forms[0].submit()</script>";
    let app = WebApp::start(&[
        ("/", HOME),
        ("/api/news", "<button data-testid=news>News</button>"),
        ("/orders", &orders),
        ("/moved", "-> /orders"),
        ("/sneaky", "-> /logout"),
        ("/auto", auto),
        ("/reset", "Reset"),
    ])
    .await;
    let line = format!(
        "contract crawl {} --scenario standard --skip purge",
        app.url
    );
    let listing = site.json(&line).await;

    let pages = [
        "/",
        "/orders",
        "/auto",
        "/reset?token=[redacted]",
        "/orders?page=2",
    ];
    assert_eq!(urls(&listing["pages"]), pages);
    assert_eq!(
        urls(&listing["skipped"]),
        ["/gone", "/leave", "/logout", "/purge", "/sneaky"]
    );
    let home = &listing["pages"][0];
    assert_eq!(
        home["buttons"][0]["selector"],
        r#"role=button[name="Order"]"#
    );
    assert_eq!(home["buttons"][1]["selector"], r#"[data-testid="news"]"#);
    let field = json!({
        "selector": r#"role=textbox[name="Item"]"#, "position": "html > body > form > label > input", "name": "Item",
        "form": r#"form[action="/orders"]"#, "type": "text", "parameter": "item", "isRequired": true,
    });
    assert_eq!(home["fields"], json!([field]));
    let call = json!({ "method": "GET", "url": "/api/news?api_key=[redacted]", "status": 200 });
    assert_eq!(home["apiCalls"], json!([call]));
    assert!(!listing.to_string().contains("PLANTED"), "{listing}");

    assert_eq!(app.requests("GET / Bearer PLANTED-login-").len(), 1);
    for never in [
        "POST",
        "GET /logout",
        "GET /leave",
        "GET /purge",
        "GET /orders/1",
    ] {
        assert!(app.requests(never).is_empty(), "{never}");
    }
    assert_eq!((other.requests(""), endpoint.live()), (vec![], vec![]));
}

#[tokio::test]
async fn a_crawl_ends_at_its_limits_and_fails_if_it_gets_no_page() {
    let site = Site::new(Engine::Sqlite).await;
    let page = axum::response::Html("<a href=/hang>Next</a><a href=/b>Later</a>");
    let router = Router::new()
        .route("/", get(async move || page))
        .route("/hang", get(std::future::pending::<()>));
    let url = setpiece_testing::serve(router).await;

    let one_page = site
        .ok(&format!("contract crawl {url} --max-pages 1"))
        .await;
    one_page
        .says(r#"role=link[name="Next"]  (/hang)"#)
        .says("1 page. 2 more not visited");
    let slow = site
        .run(&format!("contract crawl {url}/hang --time-limit 1s"))
        .await;
    slow.exits(3).says("/hang: the time limit was reached");
    let down = site
        .run(&format!("contract crawl http://127.0.0.1:{}", free_port()))
        .await;
    down.exits(3).says("ERR_CONNECTION_REFUSED");
    let file = site.run("contract crawl file:///").await;
    file.exits(2).says("must be a whole http");
}
