//! Nothing that is large, or that an anonymous caller sends, takes much memory or stays for long.

use serde_json::{Value, json};
use setpiece_testing::api::id;
use setpiece_testing::{Act, Engine, PATIENCE};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{DOWN, serving, state};

#[tokio::test]
async fn an_anonymous_caller_can_neither_send_much_nor_hold_a_connection() {
    let (_site, _endpoint, server) = serving(Engine::Sqlite, &[]).await;
    let mut half = TcpStream::connect(("127.0.0.1", server.port))
        .await
        .unwrap();
    half.write_all(b"GET /hea").await.unwrap();

    let anonymous = server.api.with_token(None);
    let body = format!("next=/&token={}", "a".repeat(20_000));
    let headers = [("origin", anonymous.base.as_str())];
    let reply = anonymous
        .try_send("POST", "/ui/sign-in", &headers, body)
        .await;
    assert_eq!(reply.unwrap().status, 413);

    let closing = tokio::time::timeout(PATIENCE, half.read_to_end(&mut Vec::new())).await;
    assert!(closing.is_ok(), "the connection is still held");
}

#[tokio::test]
async fn a_large_request_is_shown_once_however_often_it_was_sent() {
    let (site, endpoint, server) = serving(Engine::Sqlite, &[]).await;
    let shops: Vec<_> = (0..10_000)
        .map(|number| json!({ "name": format!("Shop {number}") }))
        .collect();
    let recipes = json!([{ "name": "large", "create": { "Shop": shops } }]);
    site.push("", &recipes).await.exits(0);
    endpoint.ledger().keeps_details = false;
    let up = server
        .api
        .ask(60, json!({ "scenario": "large" }))
        .await
        .ok();

    let tries = 12;
    endpoint.script(
        "down",
        vec![Act::error(503, "INTERNAL_ERROR", "not now"); tries],
    );
    while endpoint.calls("down").len() <= tries {
        // Asking again makes the next try due at once.
        server.api.ask_down(&up, 0).await;
    }
    assert_eq!(state(&server.api.down(&up).await), DOWN);

    let path = format!("/v1/instances/{}/calls", id(&up));
    let calls = server.api.send("GET", &path, Value::Null).await;
    assert_eq!(
        calls.text.matches("Shop 9999").count(),
        3,
        "in `up`, its reply and the first `down`"
    );
    assert!(
        server.process.megabytes() < 200,
        "{} MB",
        server.process.megabytes()
    );
}
