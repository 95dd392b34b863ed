//! `extends`, `_count`, dates, hashes, overrides, and the rows of aliases.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::tests::{ID, NOW, problems, resolve, with};
use super::*;
use crate::json::raw;

fn payload(recipe: &Recipe) -> Value {
    serde_json::from_str(&recipe.payload(&recipe.values(ID, NOW))).unwrap()
}

fn file(file: Value) -> RecipeFile {
    RecipeFile::parse(file.to_string().as_bytes()).unwrap()
}

fn literal(value: impl Into<Value>) -> Value {
    json!({ "strategy": "literal", "value": value.into() })
}

#[test]
fn a_recipe_has_what_its_parents_have_once_and_wins_over_them() {
    let file = file(json!({
        "variables": { "plan": literal("free"), "spare": literal(1) },
        "recipes": [
            { "name": "both", "extends": ["pro", "staffed"], "variables": { "seats": literal(9) } },
            { "name": "base", "login": "shop", "variables": { "seats": literal(1) },
              "create": { "Shop": [{ "_alias": "shop", "plan": "{{plan}}", "seats": "{{seats}}" }], "Log": [{}] } },
            { "name": "pro", "extends": "base", "create": { "Shop": [{ "_alias": "shop", "plan": "pro" }] } },
            { "name": "staffed", "extends": "base", "create": { "User": [{ "shop": { "_ref": "shop" } }] } },
        ],
    }));
    let both = file.recipe("both").unwrap();
    let expected = json!({
        "Shop": [{ "_alias": "shop", "plan": "pro", "seats": 9 }],
        "Log": [{}],
        "User": [{ "shop": { "_ref": "shop" } }],
    });
    assert_eq!(payload(both), expected);
    assert_eq!(both.login.as_deref(), Some("shop"));
    let values = both.values(ID, NOW);
    assert_eq!(
        json!(both.named(&values)),
        json!({ "plan": "free", "spare": 1, "seats": 9 })
    );

    // What is stored and what is uploaded both stand alone.
    assert_eq!(
        payload(&Recipe::from_source(&both.source).unwrap()),
        expected
    );
    let uploaded = RecipeFile::parse(file.to_json().as_bytes()).unwrap();
    assert_eq!(uploaded.recipe("both").unwrap().source, both.source);
}

#[test]
fn copies_have_fakes_and_aliases_of_their_own_and_take_turns_in_references() {
    let create = json!({
        "Order": [{ "_alias": "orders", "_count": "{{n}}", "to": "{{fake.internet.email}}", "cc": "{{fake.internet.email}}" }],
        "Line": [{ "_count": 3, "order": { "_ref": "orders" } }, { "order": { "_ref": "orders[1]" } }, { "_count": 0, "x": "{{x}}" }],
    });
    let variables = json!({ "n": literal(2), "x": literal(0) });
    let sent: Value = serde_json::from_str(&resolve(
        with(&create.to_string(), &variables.to_string()),
        ID,
    ))
    .unwrap();
    let orders = sent["Order"].as_array().unwrap();
    let addresses: HashSet<_> = orders
        .iter()
        .flat_map(|order| [&order["to"], &order["cc"]])
        .collect();
    assert_eq!(
        (addresses.len(), &orders[1]["_alias"]),
        (4, &json!("orders[1]"))
    );
    let lines =
        [0, 1, 0, 1].map(|number| json!({ "order": { "_ref": format!("orders[{number}]") } }));
    assert_eq!(sent["Line"], json!(lines));
}

#[test]
fn a_stored_recipe_of_format_1_gives_no_meaning_to_the_new_keys() {
    let stored =
        r#"{"name":"a","login":{"as":1},"extends":"x","create":{"A":[{"_count":"many"}]}}"#;
    let recipe = Recipe::from_source(stored).unwrap();
    assert_eq!(payload(&recipe), json!({ "A": [{ "_count": "many" }] }));
    assert_eq!((recipe.source.as_str(), recipe.login), (stored, None));
}

#[test]
fn dates_count_from_the_request_and_a_variable_of_the_same_name_wins() {
    let create = r#"{"A": [{"a": ["{{now}}", "{{now-90m}}", "{{ today + 14d }}", "{{today+1mo}}", "{{today-30y}}", "{{today}}"]}]}"#;
    let expected = r#"["2027-01-31T12:00:00Z","2027-01-31T10:30:00Z","2027-02-14","2027-02-28","1997-01-31","mine"]"#;
    let sent = resolve(
        with(create, &json!({ "today": literal("mine") }).to_string()),
        ID,
    );
    assert_eq!(sent, format!(r#"{{"A":[{{"a":{expected}}}]}}"#));
}

#[test]
fn a_number_is_within_its_range_and_is_printed_as_javascript_would() {
    let create = r#"{"A": [{"_count": 500, "i": "{{fake.number.int(-1, 1)}}", "f": "{{fake.number.float(1, 2)}}"}]}"#;
    let text = resolve(with(create, "{}"), ID);
    let sent: Value = serde_json::from_str(&text).unwrap();
    let records = sent["A"].as_array().unwrap();
    let integers: HashSet<_> = records.iter().map(|it| it["i"].as_i64().unwrap()).collect();
    assert_eq!(integers, HashSet::from([-1, 0, 1]));
    assert!(
        records
            .iter()
            .all(|it| (1.0..=2.0).contains(&it["f"].as_f64().unwrap()))
    );
    assert!(!text.contains(".0}"));
}

#[test]
fn an_override_keeps_the_variables_type_and_is_checked_like_the_rest() {
    let file = file(json!([{
        "name": "a",
        "variables": { "n": literal(1), "zip": literal("x"), "on": literal(true), "to": { "strategy": "faker", "generator": "internet.email" } },
        "create": { "A": [{ "_count": "{{n}}", "zip": "{{zip}}", "on": "{{on}}", "to": "{{to}}" }] },
    }]));
    let set = |values: Value| {
        file.recipes[0].with_overrides(&serde_json::from_str(&values.to_string()).unwrap())
    };
    let changed = set(json!({ "n": "2", "zip": 1234, "on": "False", "to": "007" })).unwrap();
    let record = json!({ "zip": "1234", "on": false, "to": "007" });
    assert_eq!(payload(&changed), json!({ "A": [record, record] }));
    for (values, cause) in [
        (
            json!({ "zipp": 1 }),
            "no variable `zipp`; did you mean `zip`?",
        ),
        (json!({ "n": "secret" }), "`n` takes a number"),
        (json!({ "on": 1 }), "takes `true` or `false`"),
        (json!({ "n": 50_001 }), "from 0 to 50000"),
        (json!({ "zip": "{{secret}}" }), "leaves double braces"),
    ] {
        let error = set(values).err().unwrap().to_string();
        assert!(
            error.contains(cause) && !error.contains("secret"),
            "{error}"
        );
    }
}

#[test]
fn each_mistake_in_the_language_is_reported_once_where_it_was_written() {
    let base = json!({
        "variables": { "h": { "strategy": "hash", "of": "hunter2", "algorithm": "bcrypt" }, "short": 5 },
        "recipes": [{ "name": "base", "create": { "Shop": [{ "_alias": "shop", "name": "{{fake.company.nam}}" }] } }],
    });
    let children = json!([
        { "name": "a", "extends": "base", "login": "orders", "create": {
            "Shop": [{ "name": "{{today+1h}}" }, { "_alias": "shop", "due": "{{company.name}}" }],
            "Order": [
                { "_alias": "orders", "_count": 50, "cents": "{{cent}}" },
                { "_count": -1 }, { "_count": "{{h}}" },
                { "a": { "_ref": "orders" }, "b": { "_ref": "orders[50]" } },
            ] } },
        { "name": "b", "extends": ["bsae", "c"] },
        { "name": "c", "extends": "b" },
        { "name": "base", "create": {} },
    ]);
    let (base, children) = (base.to_string(), children.to_string());
    let documents = [("base.json", &base), ("more.json", &children)].map(|(name, json)| Document {
        name: Some(name),
        json,
    });
    insta::assert_snapshot!(RecipeFile::parse_together(&documents).err().unwrap());
}

#[test]
fn a_key_that_looks_like_one_of_ours_gets_a_warning() {
    let file = file(json!({
        "variable": {}, "login": "a", "source": 1, "validationMode": 1,
        "recipes": [{ "name": "a", "extend": "b", "validation": {}, "create": {
            "A": [{ "_Alias": "a", "_cuont": 2, "_id": 1, "count": 1, "b": { "ref": "a" }, "lines": [{ "_count": 2 }] }] } }],
    }));
    let warnings: Vec<_> = file.warnings.iter().map(ToString::to_string).collect();
    insta::assert_snapshot!(warnings.join("\n"));
}

#[test]
fn the_limits_apply_to_what_a_file_would_expand_to() {
    let counted = |records: usize, text: usize| json!({ "A": vec![json!({ "_count": 50_000, "a": "x".repeat(text) }); records] });
    let one = |create: Value| problems(json!([{ "name": "a", "create": create }]).to_string());
    assert!(one(json!({ "A": [{ "_count": 1e18 }] })).contains("from 0 to 50000"));
    assert!(one(counted(1_000, 1)).contains("has 50000000 records"));
    assert!(one(counted(1, 1_000)).contains("more than the limit of 16 MiB"));

    let mut recipes = vec![json!({ "name": "0", "create": counted(1, 100) })];
    recipes.extend(
        (1..1_000).map(|at| json!({ "name": at.to_string(), "extends": (at - 1).to_string() })),
    );
    assert!(problems(json!(recipes).to_string()).contains("more than the limit of 64 MiB"));
    recipes[0]["extends"] = json!("999");
    assert!(problems(json!(recipes).to_string()).contains("1 problem:\n  $[0].extends: a ring"));
}

/// The rows that the aliases get if the endpoint returns these for `Item`, and the uncertain aliases.
fn named(items: Value, order: RowOrder) -> (Value, Vec<String>) {
    let file = file(json!([{ "name": "a", "create": { "Item": [
        { "_alias": "child", "name": "twin", "parent": { "_ref": "parent" } },
        { "_alias": "parent", "name": "twin" },
        { "_alias": "other", "name": "other" },
    ] } }]));
    let recipe = &file.recipes[0];
    let named = recipe.name_rows(
        &recipe.values(ID, NOW),
        &raw(&json!({ "Item": items })),
        order,
    );
    let mut rows: Value = serde_json::from_str(named.rows.get()).unwrap();
    for row in rows.as_object_mut().unwrap().values_mut() {
        *row = row["id"].take();
    }
    (rows, named.uncertain.into_keys().collect())
}

#[test]
fn an_alias_gets_its_row_only_if_that_is_certain() {
    let rows = |names: [&str; 3]| json!([0, 1, 2].map(|id| json!({ "id": id, "name": names[id] })));
    let all = ["child", "other", "parent"].map(String::from).to_vec();
    let as_made = (json!({ "child": 1, "parent": 0, "other": 2 }), vec![]);
    assert_eq!(
        named(rows(["twin", "twin", "other"]), RowOrder::Creation),
        as_made
    );
    // A field that the factory changes is no evidence either way.
    assert_eq!(
        named(rows(["TWIN", "TWIN", "OTHER"]), RowOrder::Creation),
        as_made
    );
    assert_eq!(
        named(rows(["other", "twin", "twin"]), RowOrder::Creation),
        (json!({}), all.clone())
    );
    assert_eq!(
        named(json!([{ "id": 0 }]), RowOrder::Creation),
        (json!({}), all)
    );
    assert_eq!(
        named(rows(["other", "twin", "twin"]), RowOrder::Unknown),
        (json!({ "other": 0 }), vec!["child".into(), "parent".into()])
    );
}
