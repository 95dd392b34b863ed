//! Large and random recipes, on the real SDKs.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use setpiece_testing::shop::{Sdk, Shop};
use setpiece_testing::{Engine, Site};

const LARGE_SHOP: &str = include_str!("../../fixtures/large-shop.yaml");

#[tokio::test]
async fn a_shop_of_30_models_and_50_orders_comes_up_and_goes_down_on_both_sdks() {
    assert!(LARGE_SHOP.lines().count() < 100);
    for sdk in [Sdk::Python, Sdk::Node] {
        let site = Site::new(Engine::Sqlite).await;
        site.write("shop.yaml", LARGE_SHOP);
        let structure = site.json("recipes check shop.yaml").await["structure"].take();
        let models: Vec<&str> = structure["models"]
            .as_object()
            .unwrap()
            .keys()
            .map(String::as_str)
            .collect();
        assert!(models.len() >= 30, "{models:?}");
        let shop = Shop::with_models(&site, sdk, &models).await;

        let instance = site
            .json(&format!("up busy --url {} --recipes shop.yaml", shop.url()))
            .await;
        let records = &instance["records"];
        assert_eq!(records["orders"].as_array().unwrap().len(), 50);
        assert_eq!(records["lines"][49]["order"], records["orders"][49]["id"]);
        // The SDK makes the parent first, so the first row is not the recipe's first record.
        assert_eq!(instance["refs"]["Product"][0]["title"], "A novel");
        assert_eq!(records["variant"]["parent"], records["novel"]["id"]);
        assert_eq!(instance["resolvedVariables"]["password"], "only-for-tests");
        assert_eq!(shop.rows().await, 322);
        site.ok(&format!("down {}", instance["id"].as_str().unwrap()))
            .await;
        assert_eq!(shop.rows().await, 0);
    }
}

/// A record's model, its name, its `_count`, its place in the file, and the earlier records that it refers to.
type Drawn = (usize, bool, Option<usize>, u8, Vec<prop::sample::Index>);

/// Each record's `mark` is its alias. Records refer only to earlier ones, and are then shuffled.
fn create_of(drawn: &[Drawn]) -> Value {
    let mut records = Vec::new();
    for (number, (model, is_twin, count, place, targets)) in drawn.iter().enumerate() {
        let alias = format!("r{number}");
        let mut record = json!({ "_alias": alias, "mark": alias, "name": if *is_twin { "twin" } else { &alias } });
        if let Some(count) = count {
            record["_count"] = json!(count);
            record["mark"] = json!(format!("{alias}:{{{{fake.string.uuid}}}}"));
        }
        let mut references = Vec::new();
        for target in targets
            .iter()
            .filter(|_| number > 0)
            .map(|it| it.index(number))
        {
            let copy = match (drawn[target].2, count) {
                (Some(copies), None) => format!("[{}]", copies - 1),
                _ => String::new(),
            };
            references.push(json!({ "_ref": format!("r{target}{copy}") }));
        }
        record["links"] = json!({ "to": references });
        records.push((*place, MODELS[*model], record));
    }
    records.sort_by_key(|(place, ..)| *place);
    let mut create = serde_json::Map::new();
    for (_, model, record) in records {
        let list = create.entry(model).or_insert(json!([]));
        list.as_array_mut().unwrap().push(record);
    }
    create.into()
}

/// JavaScript puts a key that is a number first.
const MODELS: [&str; 3] = ["B", "A", "7"];

async fn each_alias_names_its_own_row(sdk: Sdk) {
    let site = Site::new(Engine::Sqlite).await;
    let shop = Shop::with_models(&site, sdk, &MODELS).await;
    site.add_app(&shop.url()).await;
    let server = site.serve("").await;
    let targets = prop::collection::vec(any::<prop::sample::Index>(), 0..3);
    let record = (
        0..MODELS.len(),
        prop::bool::weighted(0.8),
        prop::option::weighted(0.2, 1..4_usize),
        any::<u8>(),
        targets,
    );
    let graphs = prop::collection::vec(record, 1..16);
    let mut runner = TestRunner::deterministic();
    let mut reordered = 0;
    for _ in 0..100 {
        let drawn = graphs.new_tree(&mut runner).unwrap().current();
        let recipes = json!([{ "name": "standard", "create": create_of(&drawn) }]);
        let instance = server.api.ask(30, json!({ "recipes": recipes })).await.ok();
        let calls = server
            .api
            .get(&format!(
                "/v1/instances/{}/calls",
                instance["id"].as_str().unwrap()
            ))
            .await;
        let up = calls
            .as_array()
            .unwrap()
            .iter()
            .find(|call| call["action"] == "up")
            .unwrap();
        for (model, sent) in up["request"]["create"].as_object().unwrap() {
            for (place, record) in sent.as_array().unwrap().iter().enumerate() {
                let alias = record["_alias"]
                    .as_str()
                    .unwrap()
                    .replace('[', "/")
                    .replace(']', "");
                let row = instance["records"].pointer(&format!("/{alias}"));
                let row = row.unwrap_or_else(|| panic!("no {alias} in {instance:#}"));
                let mark = row["id"].as_str().unwrap().split('/').next().unwrap();
                assert_eq!(mark, record["mark"], "{alias} in {recipes}");
                reordered += usize::from(instance["refs"][model][place] != *row);
            }
        }
        server.api.down(&instance).await;
    }
    assert!(
        reordered > 100,
        "only {reordered} rows were out of the recipe's order"
    );
    assert_eq!(shop.rows().await, 0);
}

#[tokio::test]
async fn in_random_graphs_each_alias_names_its_own_row_on_the_python_sdk() {
    each_alias_names_its_own_row(Sdk::Python).await;
}

#[tokio::test]
async fn in_random_graphs_each_alias_names_its_own_row_on_the_npm_sdk() {
    each_alias_names_its_own_row(Sdk::Node).await;
}

#[tokio::test]
async fn a_missing_field_is_refused_unsent_where_discover_can_be_trusted_and_else_warned_of() {
    for sdk in [Sdk::Python, Sdk::Node] {
        let site = Site::new(Engine::Sqlite).await;
        let shop = Shop::start(&site, sdk, &[]).await;
        let run = async |order: Value| {
            let create = json!({ "Shop": [{ "_alias": "shop", "name": "a" }], "Order": [order] });
            site.write(
                "a.json",
                json!([{ "name": "a", "create": create }]).to_string(),
            );
            site.run(&format!(
                "run a --url {} --recipes a.json -- true",
                shop.url()
            ))
            .await
            .exits(1)
        };
        let lacks = "the `Order` record number 1 lacks `item`";
        let failed = run(json!({ "cents": 1, "paid": true, "shopId": { "_ref": "shop" } }))
            .await
            .says(lacks);
        assert_eq!(
            failed.stderr.contains("nothing was sent"),
            sdk == Sdk::Python
        );
        assert_eq!(shop.rows().await, u64::from(sdk == Sdk::Node));

        // To Pydantic, a key that `discover` does not list may be the field's alias.
        let misspelt =
            json!({ "itme": "x", "cents": 1, "paid": true, "shopId": { "_ref": "shop" } });
        run(misspelt)
            .await
            .says("no field `Order.itme`; did you mean `item`")
            .says(lacks)
            .says("A factory threw");
    }
}
