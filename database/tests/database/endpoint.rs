//! The SDK protocol, over HTTP.

use ring::hmac;
use serde_json::{Value, json};
use setpiece_database::{Engine, router};
use setpiece_testing::serve;
use url::Url;

use crate::app::App;
use crate::shop;

const SECRET: &str = "shared";

async fn call(url: &Url, secret: &str, body: Value) -> (u16, Value) {
    let body = body.to_string();
    let signature = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
        body.as_bytes(),
    );
    let client = setpiece_common::http::Clients::default()
        .for_url(url)
        .unwrap()
        .clone();
    let request = client
        .post(url.clone())
        .header("x-signature", hex::encode(signature))
        .body(body);
    let response = request.send().await.unwrap();
    (
        response.status().as_u16(),
        serde_json::from_slice(&response.bytes().await.unwrap()).unwrap(),
    )
}

#[tokio::test]
async fn signed_calls_discover_make_and_remove_rows() {
    let app = App::new(Engine::Postgres).await;
    let database = shop::open(&app).await;
    app.run("CREATE TABLE logs (position pg_lsn NOT NULL)")
        .await;
    let before = app.contents().await;
    let url = Url::parse(&serve(router(database, SECRET, None)).await)
        .unwrap()
        .join("/api/autonoma")
        .unwrap();

    let (_, discovered) = call(&url, SECRET, json!({"action": "discover"})).await;
    assert_eq!(
        discovered["setpiece"],
        json!({"atomicUp": true, "downByTestRunId": true})
    );
    assert_eq!(
        discovered["sdk"],
        json!({"language": "rust", "orm": "setpiece", "server": "setpiece"})
    );
    let models = discovered["schema"]["models"].as_array().unwrap();
    let fields = models
        .iter()
        .flat_map(|model| model["fields"].as_array().unwrap());
    let required: Vec<&Value> = fields
        .filter(|field| field["isRequired"] == true)
        .map(|field| &field["name"])
        .collect();
    assert_eq!(required, ["position"]);

    let up = json!({"action": "up", "testRunId": "a", "create": {"users": [{"name": "Ada"}]}});
    for (secret, body, status, code) in [
        ("wrong", up.clone(), 401, "INVALID_SIGNATURE"),
        (SECRET, json!([]), 400, "INVALID_BODY"),
        (SECRET, json!({"action": "down"}), 400, "INVALID_BODY"),
        (
            SECRET,
            json!({"action": "down", "testRunId": ""}),
            400,
            "INVALID_BODY",
        ),
        (
            SECRET,
            json!({"action": "up", "testRunId": "b", "create": {"logs": [{}]}}),
            400,
            "INVALID_BODY",
        ),
    ] {
        let answer = call(&url, secret, body).await;
        assert_eq!(
            (answer.0, &answer.1["code"]),
            (status, &json!(code)),
            "{answer:?}"
        );
    }
    assert_eq!(app.contents().await, before);

    let (status, made) = call(&url, SECRET, up).await;
    assert_eq!(
        (status, &made["refs"]["users"][0]["name"]),
        (200, &json!("Ada"))
    );
    for _ in 0..2 {
        assert_eq!(
            call(&url, SECRET, json!({"action": "down", "testRunId": "a"}))
                .await
                .1["ok"],
            true
        );
    }
    assert_eq!(app.contents().await, before);
}
