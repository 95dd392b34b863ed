//! Warm pools.

use std::collections::HashSet;

use futures_util::future::join_all;
use serde_json::{Value, json};
use setpiece_testing::api::id;
use setpiece_testing::{Act, Api, Engine, on_both_databases, until_true};

use crate::{UP, serving, state};

on_both_databases!(
    no_instance_is_handed_out_twice_and_an_empty_pool_falls_back,
    a_stale_instance_is_retired_and_never_handed_out,
    refills_stop_before_they_pile_up_leaks,
);

async fn until_pool(api: &Api, state: &str) {
    until_true(&format!("the pool is {state}"), async || {
        api.get("/v1/apps/shop/pools").await[0]["state"] == state
    })
    .await;
}

async fn no_instance_is_handed_out_twice_and_an_empty_pool_falls_back(engine: Engine) {
    let (site, endpoint, first) = serving(engine, &[]).await;
    let second = site.serve("").await;
    site.ok("pool set standard --size 5").await;
    until_pool(&first.api, "full").await;
    let warm: HashSet<_> = endpoint.live().into_iter().collect();
    assert_eq!(warm.len(), 5);
    assert_eq!(
        first.api.show(&json!({ "id": warm.iter().next() })).await["auth"],
        Value::Null
    );

    let taken = first
        .api
        .ask(
            0,
            json!({ "ttlSeconds": 600, "subject": { "kind": "run", "id": "1" } }),
        )
        .await
        .ok();
    let time =
        |key: &str| chrono::DateTime::parse_from_rfc3339(taken[key].as_str().unwrap()).unwrap();
    assert!(warm.contains(id(&taken)) && state(&taken) == UP && taken["subject"]["id"] == "1");
    assert!(
        time("upAt") >= time("requestedAt")
            && (time("expiresAt") - time("upAt")).num_seconds() == 600
    );

    let others = join_all((0..30).map(|number| [&first, &second][number % 2].api.up())).await;
    assert!(
        others
            .iter()
            .all(|up| state(up) == UP && up["auth"].to_string().contains(id(up)))
    );
    assert_eq!(
        others
            .iter()
            .chain([&taken])
            .map(id)
            .collect::<HashSet<_>>()
            .len(),
        31
    );
    until_pool(&first.api, "full").await;
    assert_eq!(endpoint.live().len(), 36);
    site.ok("pool set standard --size 0").await;
    until_true("the pool is torn down", async || {
        endpoint.live().len() == 31
    })
    .await;
}

async fn a_stale_instance_is_retired_and_never_handed_out(engine: Engine) {
    let (site, endpoint, server) = serving(engine, &[]).await;
    let moved = format!("deployment add default --url {}", endpoint.url("moved"));
    site.write(
        "new.json",
        json!([{ "name": "standard", "create": { "Shop": [{}] } }]).to_string(),
    );
    site.ok("pool set standard --size 3").await;
    for change in ["recipes push new.json", &moved] {
        until_pool(&server.api, "full").await;
        let old = endpoint.live();
        site.ok(change).await;
        let fresh = server.api.up().await;
        assert!(!old.iter().any(|old| old == id(&fresh)));
        server.api.down(&fresh).await;
        until_true("the old ones are torn down", async || {
            endpoint.live().iter().all(|id| !old.contains(id))
        })
        .await;
    }

    site.ok("pool set standard --size 1 --max-age 1s").await;
    let first_short_lived = async || {
        server
            .api
            .list("/v1/instances")
            .await
            .into_iter()
            .find(|instance| instance["expiredAt"].is_string())
    };
    assert_eq!(
        setpiece_testing::until("one has aged out", first_short_lived).await["pooled"],
        true
    );
}

async fn refills_stop_before_they_pile_up_leaks(engine: Engine) {
    let (site, endpoint, server) = serving(engine, &[]).await;
    endpoint.rule(|call| {
        if call.action == "up" {
            Act::error(500, "INTERNAL_ERROR", "broken")
        } else {
            Act::Answer
        }
    });
    site.ok("pool set standard --size 50").await;
    until_pool(&server.api, "stopped").await;
    let ups = endpoint.calls("up");
    assert!(ups.len() == 3 && (ups[2].started - ups[1].started).as_millis() >= 1_900);
    assert!(
        server
            .api
            .send("GET", "/metrics", Value::Null)
            .await
            .text
            .contains("scenario=\"standard\"} 1\n")
    );

    endpoint.rule(|_| Act::Answer);
    site.ok(&format!("leaks dismiss {}", endpoint.live().join(" ")))
        .await;
    until_pool(&server.api, "full").await;
}
