//! Limits and fairness.

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde_json::json;
use setpiece_testing::endpoint::peak;
use setpiece_testing::{Act, Engine, Site, on_both_databases};

use crate::{DOWN, UP, serving, state};

on_both_databases!(
    a_server_and_two_workers_share_a_thousand_lifecycles_within_the_limit,
    downs_go_ahead_of_a_backlog_of_ups,
    hanging_deployments_leave_room_for_another,
    an_apps_cap_holds_across_servers_and_deployments,
    an_up_that_cannot_start_fails_and_says_why,
);

async fn a_server_and_two_workers_share_a_thousand_lifecycles_within_the_limit(engine: Engine) {
    let (site, endpoint) = Site::with_app(engine).await;
    endpoint.rule(|_| Act::Delay(Duration::from_millis(10)));
    let server = site.serve("--no-worker").await;
    let workers = [
        site.worker("--concurrency 12").await,
        site.worker("--concurrency 12").await,
    ];
    let lifecycle = async |_| {
        let up = server.api.up().await;
        assert_eq!((state(&up), state(&server.api.down(&up).await)), (UP, DOWN));
    };
    stream::iter(0..1_000)
        .for_each_concurrent(64, lifecycle)
        .await;

    assert_eq!(
        (
            endpoint.calls("up").len(),
            endpoint.calls("down").len(),
            endpoint.repeated_ups(),
            endpoint.live().len()
        ),
        (1_000, 1_000, 0, 0)
    );
    assert!(
        (13..=16).contains(&peak(endpoint.ledger().calls.clone())),
        "both workers together reach the default limit, and no more"
    );
    assert!(
        workers
            .iter()
            .all(|worker| worker.stderr().contains("was answered"))
    );
    assert_eq!(
        server
            .api
            .list("/v1/instances?status=DOWN_SUCCESS&limit=300")
            .await
            .len(),
        1_000
    );
}

async fn downs_go_ahead_of_a_backlog_of_ups(engine: Engine) {
    let (site, endpoint, server) = serving(engine, &[]).await;
    site.ok(&format!(
        "deployment add default --url {} --max-concurrent 1",
        endpoint.url("sdk")
    ))
    .await;
    let first = server.api.up().await;
    endpoint.script("up", [Act::Hold]);
    join_all((0..20).map(|_| server.api.queue_up())).await;
    endpoint.until_called("up", 2).await;
    server.api.ask_down(&first, 0).await;
    endpoint.release();
    endpoint.until_called("up", 21).await;
    // An `up` that has waited for seconds may take one turn first.
    assert!(endpoint.calls("down")[0].started < endpoint.calls("up")[3].started);
}

async fn hanging_deployments_leave_room_for_another(engine: Engine) {
    let (site, endpoint) = Site::with_app(engine).await;
    for number in 0..3 {
        site.ok(&format!(
            "deployment add hangs-{number} --url {}",
            endpoint.url("hangs")
        ))
        .await;
    }
    endpoint.rule(|call| {
        if call.path == "/hangs" {
            Act::Hold
        } else {
            Act::Answer
        }
    });
    let server = site.serve("--concurrency 8").await;
    join_all((0..60).map(|number| {
        server
            .api
            .ask(0, json!({ "deployment": format!("hangs-{}", number % 3) }))
    }))
    .await;
    endpoint.until_called("up", 7).await;
    assert_eq!(state(&server.api.down(&server.api.up().await).await), DOWN);
}

async fn an_apps_cap_holds_across_servers_and_deployments(engine: Engine) {
    let (site, endpoint, first) = serving(engine, &[]).await;
    let second = site.serve("").await;
    site.ok(&format!(
        "deployment add other --url {}",
        endpoint.url("other")
    ))
    .await;
    site.ok("app set --max-live 5").await;
    let ask = |number: usize| {
        [&first, &second][number % 2].api.ask(
            60,
            json!({ "deployment": (["default", "other", "other"][number % 3]) }),
        )
    };
    let (accepted, refused): (Vec<_>, Vec<_>) = join_all((0..30).map(ask))
        .await
        .into_iter()
        .partition(|reply| reply.status == 200);
    refused
        .iter()
        .for_each(|reply| reply.is_refused(429, "too_many_instances"));
    assert_eq!((accepted.len(), endpoint.live().len()), (5, 5));
    second.api.down(&accepted[0].body).await;
    assert_eq!(state(&first.api.up().await), UP);
}

async fn an_up_that_cannot_start_fails_and_says_why(engine: Engine) {
    let (mut site, endpoint) = Site::with_app(engine).await;
    site.ok(&format!(
        "deployment add default --url {} --max-concurrent 1",
        endpoint.url("sdk")
    ))
    .await;
    let server = site
        .set("SETPIECE_START_TIMEOUT", "3s")
        .serve("--no-worker")
        .await;
    assert_eq!(
        state(&server.api.up().await),
        ("UP_FAILED", Some("no_worker"), false)
    );

    let _worker = site.worker("").await;
    endpoint.script("up", [Act::Hold]);
    server.api.queue_up().await;
    endpoint.until_called("up", 1).await;
    let failed = server.api.up().await;
    assert_eq!(state(&failed), ("UP_FAILED", Some("start_timeout"), false));
    assert!(
        failed["lastError"]["message"]
            .as_str()
            .unwrap()
            .contains("at its limit of 1")
    );
}

#[tokio::test]
async fn bad_requests_are_refused_with_their_cause() {
    let (_site, endpoint, server) = serving(Engine::Postgres, &[]).await;
    let path = "/v1/apps/shop/instances";
    for (path, body, status, cause) in [
        (path, "{".into(), 400, "line 1"),
        (
            path,
            r#"{"scenario":"standard","ttl":5}"#.into(),
            422,
            "unknown field `ttl`",
        ),
        (
            path,
            r#"{"scenario":"standard","ttlSeconds":0}"#.into(),
            422,
            "`ttlSeconds` must be from 1",
        ),
        (
            path,
            r#"{"scenario":"standard","subject":{"kind":"run","id":"\u0000"}}"#.into(),
            422,
            "`subject.id`",
        ),
        (
            path,
            r#"{"scenario":"standard","headers":"PLANTED"}"#.into(),
            422,
            "at `headers`: expected a map",
        ),
        (
            path,
            r#"{"scenario":"standrad"}"#.into(),
            404,
            "did you mean `standard`",
        ),
        (
            path,
            format!(
                r#"{{"scenario":"a","recipes":{}{}}}"#,
                "[".repeat(9_999),
                "]".repeat(9_999)
            ),
            422,
            "nested deeper",
        ),
        (
            "/v1/apps/shop/instances?wait=9999",
            r#"{"scenario":"standard"}"#.into(),
            422,
            "`wait` must be from 0 to 300",
        ),
        (
            "/v1/apps/shop/snapshots/%00/begin",
            String::new(),
            422,
            "NUL",
        ),
        (
            "/v1/apps/shop/recipes",
            " ".repeat((16 << 20) + 1),
            413,
            "16 MiB",
        ),
    ] {
        let reply = server.api.try_send("POST", path, &[], body).await.unwrap();
        assert!(
            reply.status == status && reply.text.contains(cause) && !reply.text.contains("PLANTED"),
            "{reply:?}"
        );
    }
    assert!(endpoint.calls("up").is_empty());
}
