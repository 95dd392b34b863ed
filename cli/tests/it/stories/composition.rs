//! Stories made of stories.

use setpiece_testing::shop::{Sdk, Shop};

use super::*;

fn compose(site: &Site, id: &str, kind: &str, parts: &str, more: &str) {
    let text = format!(
        "id: {id}\ndomain: shop\ncomposition_type: {kind}\ncomposed_from: [{parts}]\n{more}\n"
    );
    site.write(&format!(".scenarios/catalog/shop/{id}.scenario.yaml"), text);
}

#[tokio::test]
async fn a_sequence_shares_one_instance_and_parallel_parts_have_their_own() {
    let (site, model, _) = stage().await;
    let shop = Shop::start(&site, Sdk::Python, &[]).await;
    story(
        &site,
        "order",
        r#"POST /orders | {"item": "Mug", "cents": 5}"#,
        &["shows status:201"],
        "",
    );
    story(
        &site,
        "find",
        "GET /orders",
        &["shows item:Mug", "lacks status:201"],
        "",
    );
    let own = "satisfaction_criteria: [shows status:201, shows item:Kettle]";
    compose(&site, "in-turn", "sequential", "shop/order, shop/find", own);
    compose(&site, "apart", "parallel", "shop/order, shop/find", own);
    let run = async |id| {
        site.run(&format!(
            "story run {id} --json --runs 2 --scenario standard {}",
            shop.flags(&site)
        ))
        .await
    };
    let instances = async || site.json("ls").await.as_array().unwrap().len();

    let summary = run("in-turn").await.exits(0).json();
    assert_eq!(
        (scores(&summary), instances().await),
        (vec!["in-turn passed 2/2".into()], 2)
    );
    let findings = record(&site, &summary, "in-turn", 1)["judgment"]["findings"].take();
    let cited: Vec<_> = findings
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["story"].as_str().unwrap(), it["event"]))
        .collect();
    assert_eq!(
        cited,
        ["order 1", "find 3", "find 3", "in-turn 1", "in-turn 3"]
    );
    site.ok("story report --html page.html").await;
    let page = std::fs::read_to_string(site.path("work/page.html")).unwrap();
    assert!(page.contains("find:</span> shows item:Mug") && !page.contains("in-turn:</span>"));
    assert!(
        model
            .heard("move")
            .iter()
            .all(|heard| !heard.contains("shows "))
    );

    let summary = run("apart").await.exits(1).json();
    assert_eq!(
        scores(&summary),
        ["order passed 2/2", "find failed 0/2", "apart failed 2/2"]
    );
    assert_eq!(
        (
            &summary["stories"][2]["satisfaction"]["value"],
            instances().await
        ),
        (&json!(2.0 / 3.0), 6)
    );

    edit(
        &site,
        "in-turn",
        "shop/order, shop/find",
        "shop/find, shop/order",
    );
    assert_eq!(
        scores(&run("in-turn").await.exits(1).json()),
        ["in-turn failed 0/2"]
    );
    assert_eq!(shop.rows().await, 0);
}

#[tokio::test]
async fn a_conditional_story_goes_on_only_past_a_part_that_met_its_threshold() {
    let (site, _model, app) = stage().await;
    story(&site, "first", "GET /1", &["shows /1"], "");
    story(&site, "second", "GET /2", &["shows nothing"], "");
    story(&site, "third", "GET /3", &["shows /3"], "");
    compose(&site, "gated", "Conditional", "first, second, third", "");
    compose(&site, "whole", "parallel", "gated, first", "");
    let summary = site.run(&app.run("--runs 2 --json")).await.exits(1).json();
    assert_eq!(
        scores(&summary),
        [
            "first passed 2/2",
            "second failed 0/2",
            "third skipped 0/0",
            "gated failed 0/0",
            "whole failed 0/0"
        ]
    );
    assert_eq!(app.requests(), ["GET /1", "GET /1", "GET /2", "GET /2"]);
    assert_eq!(summary["domains"]["shop"]["value"], 0.5);
    assert_eq!(
        site.json("story ls gated").await[0]["last"]["satisfaction"]["value"],
        0.5
    );

    site.write(
        ".scenarios/config.json",
        r#"{"thresholds": {"global_minimum": 1, "domains": {"Shop": 0.6}, "scenarios": {"second": 0}}}"#,
    );
    let summary = site.json(&app.run("gated --runs 2")).await;
    assert_eq!(
        scores(&summary),
        [
            "first passed 2/2",
            "second passed 0/2",
            "third passed 2/2",
            "gated passed 0/0"
        ]
    );
    site.write(
        ".scenarios/config.json",
        r#"{"thresholds": {"scenarios": {"second": 0}}}"#,
    );
    site.run(&app.run("gated --runs 2"))
        .await
        .exits(1)
        .says("FAILED  shop/gated v1: its parts average 66.7%");
}
