//! Values arrive as they are written, and are compared and passed on as they are received.

use axum::extract::Path;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;

/// JSON as text, since no value of `serde_json` could hold the numbers.
fn any_json() -> impl Strategy<Value = String> {
    let string = || "(\\PC|[\"\\\\\n]|\\{\\{v\\}\\}){0,6}".prop_map(|text| json!(text).to_string());
    let scalar = prop_oneof![
        "null|true|false",
        "-?(0|[1-9][0-9]{0,30})(\\.[0-9]{1,30})?([eE][-+]?[0-9]{1,3})?",
        (-180.0..180.0_f64).prop_map(|coordinate| coordinate.to_string()),
        string(),
    ];
    scalar.prop_recursive(3, 12, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4)
                .prop_map(|items| format!("[{}]", items.join(","))),
            prop::collection::btree_map(string(), inner, 0..4).prop_map(|fields| {
                let fields: Vec<_> = fields
                    .iter()
                    .map(|(name, value)| format!("{name}:{value}"))
                    .collect();
                format!("{{{}}}", fields.join(","))
            }),
        ]
    })
}

#[tokio::test]
async fn any_json_value_equals_itself_and_is_sent_on_unchanged() {
    let mut runner = TestRunner::deterministic();
    let strategy = any_json();
    let values: Vec<String> = (0..400)
        .map(|_| strategy.new_tree(&mut runner).unwrap().current())
        .collect();
    let received = Arc::<Mutex<Vec<String>>>::default();
    let (served, noted) = (values.clone(), received.clone());
    let router = Router::new().route(
        "/{number}",
        get(async move |Path(number): Path<usize>| format!(r#"{{"v":{}}}"#, served[number]))
            .post(async move |body: String| noted.lock().unwrap().push(body)),
    );
    let url = setpiece_testing::serve(router).await;

    let mut contract = String::from("name: values\nsteps:\n");
    let mut expected = Vec::new();
    for (number, value) in values.iter().enumerate() {
        contract += &format!("- {{ path: /{number}, extract: {{ v: $.v }} }}\n");
        contract += &format!("- {{ path: /{number}, expectJson: {{ $.v: '{{{{v}}}}' }} }}\n");
        contract += &format!("- {{ path: /{number}, method: POST, body: ['{{{{v}}}}'] }}\n");
        expected.push(format!("[{value}]"));
        // Written into the contract, double braces would be a token.
        if !value.contains("{{") {
            contract +=
                &format!("- {{ path: /{number}, expectJson: {{ $.v: {{ equals: {value} }} }} }}\n");
            contract += &format!("- {{ path: /{number}, method: POST, body: [{value}] }}\n");
            expected.push(format!("[{value}]"));
        }
    }
    run(&url, &contract, "").await.exits(0);
    assert_eq!(*received.lock().unwrap(), expected);
}

#[tokio::test]
async fn scalars_in_text_positions_are_sent_as_they_were_typed() {
    let (url, _) = echo_server().await;
    let contract = r#"name: 007
variables: { zip: 01234, price: 1.50 }
steps:
  - method: POST
    path: /{{zip}}
    query: { v: 1.10, phone: +49, sha: [12e3, 0x1F], flag: True, name: NULL, blank: }
    headers: { X-Version: 2.0 }
    form: { zip: 01234, price: "{{price}}" }
    expectJson:
      $.uri: /01234?v=1.10&phone=%2B49&sha=12e3&sha=0x1F&flag=True&name=NULL&blank=
      $.headers['x-version']: "2.0"
      $.text: zip=01234&price=1.50
"#;
    run(&url, contract, "").await.exits(0).says("007");
}

#[tokio::test]
async fn a_report_shows_numbers_as_they_came_and_null_goes_into_no_path() {
    let body = r#"{"ids":[1.50,123456789012345678901],"parent":null}"#;
    let url = setpiece_testing::serve(Router::new().fallback(async move || body)).await;
    let wrong = "name: a\nsteps:\n- path: /\n  expectJson: { $.ids: { each: { lessThan: 2 } } }";
    let report = run(&url, wrong, "--json").await.exits(1).json();
    let step = &report["checks"][0]["steps"][0];
    assert_eq!(
        json!([step["expected"], step["actual"], step["response"]]),
        json!([
            "as item 1, less than 2",
            "123456789012345678901",
            format!("200 OK {body}")
        ])
    );
    let null = "name: a\nsteps:\n- { path: /, extract: { id: $.parent } }\n- path: /{{id}}";
    run(&url, null, "").await.exits(3).says("`{{id}}` is null");
}
