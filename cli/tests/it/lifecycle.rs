//! An instance's life, on both databases.

use futures_util::future::join_all;
use serde_json::{Value, json};
use setpiece_testing::api::id;
use setpiece_testing::site::recipe;
use setpiece_testing::{Act, Endpoint, Engine, Site, on_both_databases, until_true};

use crate::{DOWN, UP, serving, state};

on_both_databases!(
    an_instance_comes_up_once_and_goes_down_once,
    down_cancels_an_unsent_up_and_follows_one_in_flight,
    an_idempotency_key_gives_one_instance,
    expiry_tears_down_and_a_subject_does_not,
    down_is_sent_until_it_works,
    a_failed_teardown_is_a_leak_until_it_is_retried,
    a_late_reply_is_torn_down,
    down_goes_where_up_went_with_the_secret_that_works,
    retention_prunes_all_but_open_leaks,
);

async fn an_instance_comes_up_once_and_goes_down_once(engine: Engine) {
    let (_site, endpoint, server) = serving(engine, &[]).await;
    let api = &server.api;
    let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let body =
        json!({ "scenario": "standard", "subject": { "kind": "run", "id": "4711" } }).to_string();
    let up = api
        .try_send(
            "POST",
            "/v1/apps/shop/instances?wait=60",
            &[("traceparent", trace)],
            body,
        )
        .await
        .unwrap()
        .ok();
    assert_eq!(state(&up), UP);
    assert_eq!(
        json!([
            up["app"],
            up["deployment"],
            up["snapshot"],
            up["subject"]["id"]
        ]),
        json!(["shop", "default", "default", "4711"])
    );
    assert_eq!(
        up["refs"]["User"][0]["email"],
        format!("owner-{}@example.test", id(&up))
    );
    assert_eq!(
        up["refs"]["User"][0]["email"],
        up["resolvedVariables"]["login"]
    );
    assert!(up["auth"].is_object() && !up.to_string().contains("-token-"));
    assert_eq!(api.show(&up).await, up);
    assert!(api.get("/v1/instances").await[0].get("auth").is_none());

    for _ in 0..2 {
        assert_eq!(state(&api.down(&up).await), DOWN);
    }
    let (ups, downs) = (endpoint.calls("up"), endpoint.calls("down"));
    assert_eq!((ups.len(), downs.len(), endpoint.live().len()), (1, 1, 0));
    assert_eq!(downs[0].body["refs"], up["refs"]);
    assert!(
        [&ups[0], &downs[0]]
            .iter()
            .all(|call| call.headers["traceparent"] == trace
                && call.headers["x-bypass"] == "PLANTED-bypass")
    );
    let calls = api.list(&format!("/v1/instances/{}/calls", id(&up))).await;
    assert_eq!(
        calls
            .iter()
            .map(|call| json!([call["action"], call["status"]]))
            .collect::<Value>(),
        json!([["up", 200], ["down", 200]])
    );
    assert_eq!(
        calls[0]["request"]["create"]["User"][0]["email"],
        up["refs"]["User"][0]["email"]
    );
}

async fn down_cancels_an_unsent_up_and_follows_one_in_flight(engine: Engine) {
    let (site, endpoint, server) = serving(engine, &[]).await;
    site.ok(&format!(
        "deployment add default --url {} --max-concurrent 1",
        endpoint.url("sdk")
    ))
    .await;
    endpoint.script("up", [Act::Hold]);
    let (in_flight, unsent) = (server.api.queue_up().await, server.api.queue_up().await);
    endpoint.until_called("up", 1).await;

    assert_eq!(
        state(&server.api.down(&unsent).await),
        ("DOWN_SUCCESS", Some("cancelled"), false)
    );
    let asked = server
        .api
        .send(
            "DELETE",
            &format!("/v1/instances/{}", id(&in_flight)),
            Value::Null,
        )
        .await;
    assert_eq!(
        (asked.status, &asked.body["status"]),
        (202, &json!("REQUESTED"))
    );
    endpoint.release();
    server.api.until_status(&in_flight, "DOWN_SUCCESS").await;
    assert_eq!((endpoint.calls("up").len(), endpoint.live().len()), (1, 0));
}

async fn an_idempotency_key_gives_one_instance(engine: Engine) {
    let (site, endpoint, first) = serving(engine, &[]).await;
    let second = site.serve("").await;
    site.ok(&format!("app add other --url {}", endpoint.url("other")))
        .await;
    site.push("--app other", &json!([recipe("standard")]))
        .await
        .exits(0);
    let ask = async |number: usize, app: &str, body: &str| {
        let api = [&first.api, &second.api][number % 2];
        api.try_send(
            "POST",
            &format!("/v1/apps/{app}/instances?wait=60"),
            &[("idempotency-key", "k")],
            body.into(),
        )
        .await
        .unwrap()
    };
    let replies: Vec<_> =
        join_all((0..20).map(|number| ask(number, "shop", r#"{"scenario":"standard"}"#)))
            .await
            .into_iter()
            .map(|reply| reply.ok())
            .collect();
    assert!(
        replies
            .iter()
            .all(|reply| *reply == replies[0] && state(reply) == UP)
    );
    assert_eq!(endpoint.calls("up").len(), 1);
    ask(0, "shop", r#"{"scenario":"standard","ttlSeconds":5}"#)
        .await
        .is_refused(422, "idempotency_key_reused");
    assert_ne!(
        id(&ask(0, "other", r#"{"scenario":"standard"}"#).await.ok()),
        id(&replies[0])
    );
}

async fn expiry_tears_down_and_a_subject_does_not(engine: Engine) {
    let (site, endpoint, server) = serving(engine, &[]).await;
    let (api, subject) = (&server.api, json!({ "kind": "run", "id": "shards" }));
    let by_ttl = api
        .ask(60, json!({ "ttlSeconds": 1, "subject": subject }))
        .await
        .ok();
    let lasting = api.ask(60, json!({ "subject": subject })).await.ok();
    endpoint.script(
        "up",
        [Act::Reply(
            200,
            r#"{"refsToken":"$TOKEN","expiresInSeconds":1}"#.into(),
        )],
    );
    let by_reply = api.ask(60, json!({ "ttlSeconds": 3_600 })).await.ok();
    for instance in [&by_ttl, &by_reply] {
        assert!(api.until_status(instance, "DOWN_SUCCESS").await["expiredAt"].is_string());
    }
    assert_eq!(endpoint.live(), [id(&lasting)]);
    assert_eq!(
        site.json("down --subject run:shards").await[0]["id"],
        lasting["id"]
    );
    assert!(endpoint.live().is_empty());
}

async fn down_is_sent_until_it_works(engine: Engine) {
    let (_site, endpoint, server) = serving(engine, &[]).await;
    let failures = [
        Act::Refuse(503, String::new()),
        Act::Refuse(200, r#"{"ok":false}"#.into()),
        Act::Refuse(200, "<html>".into()),
    ];
    endpoint.script(
        "down",
        failures
            .into_iter()
            .chain([Act::Refuse(413, String::new())]),
    );
    assert_eq!(state(&server.api.down(&server.api.up().await).await), DOWN);
    let downs = endpoint.calls("down");
    assert_eq!(
        downs
            .iter()
            .map(|call| call.body.get("refs").is_some())
            .collect::<Vec<_>>(),
        [true, true, true, true, false]
    );
    assert!(endpoint.live().is_empty());
}

async fn a_failed_teardown_is_a_leak_until_it_is_retried(engine: Engine) {
    let (mut site, endpoint) = Site::with_app(engine).await;
    site.set("SETPIECE_DOWN_PATIENCE", "1s");
    let up = site.json("up standard").await;
    let too_large = Act::Refuse(413, String::new());
    for (acts, code) in [
        (
            vec![Act::error(403, "INVALID_REFS_TOKEN", "no")],
            "invalid_refs_token",
        ),
        (vec![too_large; 2], "body_too_large"),
        (vec![], "gateway_error"),
    ] {
        endpoint.script("down", acts);
        endpoint.rule(|_| Act::Refuse(503, String::new()));
        assert_eq!(
            state(
                &site
                    .run(&format!("down {} --json", id(&up)))
                    .await
                    .exits(1)
                    .json()
            ),
            ("DOWN_FAILED", Some(code), false)
        );
    }
    site.ok("leaks").await.says(id(&up)).says("leaks retry");
    site.run("app rm shop").await.exits(1).says("1 open leaks");

    endpoint.rule(|_| Act::Answer);
    site.ok(&format!("leaks retry {}", id(&up))).await;
    assert_eq!(
        (site.json("leaks").await, endpoint.live().len()),
        (json!([]), 0)
    );
    site.ok("app rm shop").await;
    assert_eq!(site.json("ls").await, json!([]));
}

async fn a_late_reply_is_torn_down(engine: Engine) {
    let (_site, endpoint, server) = serving(engine, &[("SETPIECE_UP_TIMEOUT", "2s")]).await;
    endpoint.script("up", [Act::Hold]);
    let late = server.api.up().await;
    assert_eq!(state(&late), ("UP_FAILED", Some("timeout"), true));
    assert_eq!(
        server.api.get("/v1/leaks").await[0]["testRunId"],
        late["id"]
    );
    endpoint.release();
    assert_eq!(
        state(&server.api.until_status(&late, "DOWN_SUCCESS").await),
        ("DOWN_SUCCESS", Some("timeout"), false)
    );
    assert_eq!(
        (server.api.get("/v1/leaks").await, endpoint.live().len()),
        (json!([]), 0)
    );
}

async fn down_goes_where_up_went_with_the_secret_that_works(engine: Engine) {
    let (mut site, old, server) = serving(engine, &[]).await;
    let up = server.api.up().await;
    site.ok(&format!(
        "deployment add default --url {} --header x-bypass:newer",
        old.url("moved")
    ))
    .await;
    let new = Endpoint::start().await;
    site.ok(&format!(
        "deployment add default --url {} --header x-bypass:elsewhere",
        new.url("sdk")
    ))
    .await;
    site.set("SETPIECE_SDK_SECRET", "rotated")
        .ok("app rotate-secret")
        .await;
    new.ledger().secret = "rotated".into();

    assert_eq!(state(&server.api.down(&up).await), DOWN);
    let downs = old.calls("down");
    assert_eq!((downs.len(), old.live().len()), (2, 0));
    assert!(
        downs
            .iter()
            .all(|call| call.path == "/sdk" && call.headers["x-bypass"] == "newer")
    );
    assert_eq!(new.live(), Vec::<String>::new());
    assert_eq!([id(&server.api.up().await)], new.live()[..]);
}

async fn retention_prunes_all_but_open_leaks(engine: Engine) {
    let (site, endpoint, server) = serving(engine, &[("SETPIECE_RETENTION", "1s")]).await;
    let api = &server.api;
    endpoint.script("up", [Act::Reset]);
    let (leak, live) = (api.up().await, api.up().await);
    api.down(
        &api.ask(60, json!({ "url": endpoint.url("preview") }))
            .await
            .ok(),
    )
    .await;
    // The live instance's version is now replaced, and must be kept for it.
    site.push(
        "",
        &json!([{ "name": "standard", "create": { "Shop": [{}] } }]),
    )
    .await
    .exits(0);
    let kept = async || {
        api.post("/v1/sweep", Value::Null).await;
        (
            api.list("/v1/instances").await.len(),
            api.list("/v1/apps/shop/deployments").await.len(),
        )
    };
    until_true(
        "the finished instance and the unused preview are pruned",
        async || kept().await == (2, 1),
    )
    .await;

    assert_eq!(
        site.json(&format!("show {}", id(&live))).await["resolvedVariables"],
        live["resolvedVariables"]
    );
    site.run(&format!("leaks dismiss {}", id(&live)))
        .await
        .exits(1)
        .says("is not a leak");
    site.ok(&format!("leaks dismiss {}", id(&leak))).await;
    until_true("the dismissed leak is pruned", async || {
        kept().await == (1, 1)
    })
    .await;
}
