//! Endpoints that answer oddly, late or not at all.

use std::time::Duration;

use serde_json::json;
use setpiece_testing::api::id;
use setpiece_testing::{Act, Endpoint, Engine, Site};

use crate::{DOWN, UP, serving, state};

#[tokio::test]
async fn a_failed_up_is_never_repeated_and_is_flagged_only_if_it_can_have_left_rows() {
    let (_site, endpoint, server) = serving(Engine::Sqlite, &[]).await;
    let elsewhere = Endpoint::start().await;
    let cases = [
        (
            Act::error(401, "INVALID_SIGNATURE", "no"),
            "invalid_signature",
            false,
        ),
        (
            Act::error(404, "PRODUCTION_BLOCKED", "no"),
            "production_blocked",
            false,
        ),
        (Act::error(400, "INVALID_BODY", "no"), "invalid_body", true),
        (
            Act::error(400, "UNRESOLVED_TOKEN", "no"),
            "unresolved_token",
            true,
        ),
        (
            Act::error(500, "INTERNAL_ERROR", "no"),
            "endpoint_error",
            true,
        ),
        (
            Act::Refuse(403, "<html>Log in</html>".into()),
            "deployment_protected",
            true,
        ),
        (Act::Reply(404, "<html>".into()), "endpoint_not_found", true),
        (Act::Reply(405, "<html>".into()), "endpoint_not_found", true),
        (Act::Redirect(302, "/login".into()), "redirected", true),
        (Act::Redirect(307, elsewhere.url("sdk")), "redirected", true),
        (Act::Refuse(413, String::new()), "body_too_large", false),
        (Act::Reply(504, String::new()), "gateway_error", true),
        (Act::Reset, "connection_lost", true),
        (Act::Reply(200, "<html>".into()), "invalid_reply", true),
        (
            Act::Reply(200, " ".repeat((64 << 20) + 1)),
            "reply_too_large",
            true,
        ),
    ];
    let count = cases.len();
    let mut expected = Vec::new();
    for (act, code, is_leak) in cases {
        endpoint.script("up", [act]);
        let failed = server.api.up().await;
        assert_eq!(state(&failed), ("UP_FAILED", Some(code), is_leak));
        if is_leak {
            expected.push(id(&failed).to_owned());
        }
        assert_eq!(
            server.api.down(&failed).await["status"],
            if is_leak {
                "DOWN_FAILED"
            } else {
                "DOWN_SUCCESS"
            }
        );
    }
    assert_eq!(
        (
            endpoint.calls("up").len(),
            endpoint.calls("down").len(),
            elsewhere.ledger().calls.len()
        ),
        (count, 0, 0)
    );
    let mut listed: Vec<_> = server
        .api
        .list("/v1/leaks?limit=2")
        .await
        .iter()
        .map(|leak| id(leak).to_owned())
        .collect();
    listed.sort();
    expected.sort();
    assert_eq!(listed, expected);
    assert!(endpoint.live().iter().all(|live| listed.contains(live)));
}

#[tokio::test]
async fn no_odd_reply_costs_the_token() {
    for engine in [Engine::Sqlite, Engine::Postgres] {
        let (site, endpoint) = Site::with_app(engine).await;
        let odd = r#"{"auth":{"a":"\u0000\ud800"},"refs":{"n":123456789012345678901234567890,"i":Infinity},"expiresInSeconds":"soon","refsToken":"$TOKEN"}"#;
        endpoint.script(
            "up",
            [
                Act::Reply(200, odd.into()),
                Act::Reply(200, r#"{"refs":{"Shop":[{"id":1}]}}"#.into()),
            ],
        );
        site.ok("run standard -- cat $SETPIECE_INSTANCE_FILE")
            .await
            .says(r#""\u0000\ud800""#)
            .says("123456789012345678901234567890");
        site.ok("run standard -- true").await;
        assert_eq!(
            endpoint.calls("down")[1].body["refs"],
            json!({ "Shop": [{ "id": 1 }] })
        );

        for (status, body) in [
            (200, r#"{"refsToken":"$TOKEN","refs":{"cut"#),
            (500, r#"{"error":"late","code":"X","refsToken":"$TOKEN"}"#),
        ] {
            endpoint.script("up", [Act::Reply(status, body.into())]);
            site.run("run standard -- true").await.exits(1);
        }
        assert_eq!(
            (endpoint.live().len(), site.json("leaks").await),
            (0, json!([]))
        );
    }
}

#[tokio::test]
async fn a_cold_start_is_ridden_out_with_discover() {
    let (_site, mut endpoint, server) = serving(Engine::Sqlite, &[]).await;
    endpoint.stop_listening().await;
    endpoint.script(
        "discover",
        [
            Act::Refuse(503, String::new()),
            Act::Reset,
            Act::Refuse(502, String::new()),
        ],
    );
    let mut asked = vec![server.api.queue_up().await];
    setpiece_testing::until_true("a connection was refused", async || {
        server.api.show(&asked[0]).await["lastError"]["code"] == "unreachable"
    })
    .await;
    for _ in 0..5 {
        asked.push(server.api.queue_up().await);
    }
    endpoint.listen().await;
    for instance in &asked {
        assert_eq!(
            state(&server.api.until_status(instance, "UP_SUCCESS").await),
            UP
        );
    }
    let actions: Vec<_> = endpoint
        .ledger()
        .calls
        .iter()
        .map(|call| call.action.clone())
        .collect();
    assert_eq!(
        (&actions[..5], endpoint.calls("up").len()),
        (&["discover"; 5].map(String::from)[..], 6)
    );
}

#[tokio::test]
async fn a_connection_that_the_endpoint_closed_while_idle_fails_no_up() {
    let (_site, endpoint, server) = serving(Engine::Sqlite, &[]).await;
    endpoint.ledger().keep_alive = Duration::from_millis(1_500);
    // Each pause ends as the endpoint closes the connection.
    for pause in [1_497, 1_499, 1_501, 0] {
        assert_eq!(state(&server.api.down(&server.api.up().await).await), DOWN);
        tokio::time::sleep(Duration::from_millis(pause)).await;
    }
    assert!(endpoint.live().is_empty());
}

#[tokio::test]
async fn the_models_are_refreshed_once_before_a_refusal() {
    let (site, endpoint, server) = serving(Engine::Sqlite, &[]).await;
    site.push(
        "",
        &json!([{ "name": "standard", "create": { "Shop": [{}], "Coupon": [{}] } }]),
    )
    .await
    .exits(0)
    .says("no model `Coupon`");
    assert_eq!(
        state(&server.api.up().await),
        ("UP_FAILED", Some("unknown_model"), false)
    );
    assert_eq!(
        (endpoint.calls("discover").len(), endpoint.calls("up").len()),
        (2, 0)
    );
    endpoint.ledger().models.push("Coupon");
    assert_eq!(state(&server.api.up().await), UP);
}

#[tokio::test]
async fn onboarding_saves_nothing_unless_discover_works() {
    let (site, endpoint) = (Site::new(Engine::Sqlite).await, Endpoint::start().await);
    for (act, cause) in [
        (
            Act::error(401, "INVALID_SIGNATURE", "no"),
            "shared secret is wrong",
        ),
        (
            Act::Refuse(200, r#"{"version":"2.0","scenarios":[]}"#.into()),
            "protocol 2.0",
        ),
        (Act::Refuse(200, "<html>".into()), "not an SDK endpoint"),
        (
            Act::Redirect(302, "https://login.example.test/sso?nonce=1".into()),
            "https://login.example.test/sso",
        ),
    ] {
        endpoint.script("discover", [act]);
        site.run(&format!("app add shop --url {}", endpoint.url("sdk")))
            .await
            .exits(1)
            .says(cause);
    }
    assert_eq!(site.json("app ls").await, json!([]));
    site.ok(&format!("app add shop --url {}", endpoint.url("sdk")))
        .await;
    site.run(&format!(
        "deployment add gone --url http://127.0.0.1:{}/",
        setpiece_testing::free_port()
    ))
    .await
    .exits(1)
    .says("cannot connect");
    assert_eq!(
        site.json("deployment ls").await.as_array().unwrap().len(),
        1
    );
}
