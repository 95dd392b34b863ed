//! A step passes only on an answer that shows what the step asks for.

use std::collections::HashMap;

use axum::extract::Query;

use super::*;

/// Answers with the `body` and the `type` that the query names, or with Latin-1 that is not declared.
async fn mirror() -> String {
    let answer = async |Query(asked): Query<HashMap<String, String>>| {
        let part = |name| asked.get(name).cloned().unwrap_or_default();
        ([("content-type", part("type"))], part("body"))
    };
    let router = Router::new()
        .route("/latin", get(async || b"M\xfcller".to_vec()))
        .fallback(answer);
    setpiece_testing::serve(router).await
}

#[tokio::test]
async fn what_an_answer_lacks_or_hides_does_not_make_a_condition_hold() {
    let lines = r#"{"lines": [{"item": "Kettle", "count": 1}, {"item": "Cup"}]}"#;
    let links = "<a href=a.pdf>a</a><a>b</a>";
    let cases = [
        (
            "$.lines[*].item",
            "{ not: { contains: Teapot } }",
            lines,
            "passed",
        ),
        (
            "$.lines[*].item",
            "{ not: { contains: Teapot } }",
            r#"{"lines": []}"#,
            "passed",
        ),
        (
            "$.lines[*].item",
            "{ not: { contains: Teapot } }",
            r#"{"error": 1}"#,
            "failed",
        ),
        (
            "$.lines[*].itme",
            "{ not: { contains: Teapot } }",
            lines,
            "failed",
        ),
        ("$..itme", "{ not: { contains: Teapot } }", lines, "failed"),
        ("$.lines[*].password", "{ exists: false }", lines, "passed"),
        (
            "$.lines[*]['count']",
            "{ each: { greaterThan: 0 } }",
            lines,
            "failed",
        ),
        (
            "$.lines[?@.count].count",
            "{ each: { greaterThan: 0 } }",
            lines,
            "passed",
        ),
        ("$.lines[?@.late]", "{ length: 0 }", lines, "passed"),
        (
            "$.lines[?@.late]",
            "{ length: 0 }",
            r#"{"lines": null}"#,
            "failed",
        ),
        ("$.total", "null", r#"{"total": NaN}"#, "failed"),
        ("css:a@href", "{ length: 1 }", links, "failed"),
        ("css:a[href]@href", "{ length: 1 }", links, "passed"),
        (
            "css:td.error",
            "x",
            "<tr><td class=error>x</td></tr>",
            "passed",
        ),
        (
            "css:noscript > .error",
            "x",
            "<body><noscript><p class=error>x</p></noscript>",
            "passed",
        ),
        (
            "css:tr",
            "'1 20'",
            "<table><tr><td>1</td><td>20</td></tr></table>",
            "passed",
        ),
        ("css:p", "\"10\\u00a0€\"", "<p>10&nbsp;€</p>", "passed"),
    ];
    // Each step under `finally` is sent, whatever became of the one before.
    let mut contract = String::from("name: a\nsteps: []\nfinally:\n");
    for (part, condition, body, _) in cases {
        let key = if part.starts_with('$') {
            "expectJson"
        } else {
            "expectHtml"
        };
        let (part, body) = (json!(part), json!(body));
        contract += &format!(
            "- {{ path: /, query: {{ body: {body} }}, {key}: {{ {part}: {condition} }} }}\n"
        );
    }
    let url = mirror().await;
    let report = run(&url, &contract, "--json").await.exits(1).json();
    assert_eq!(outcomes(&report), cases.map(|case| case.3));

    let latin = "name: a\nsteps: [{ path: /latin, expectBody: { not: { contains: Müller } } }]";
    run(&url, latin, "").await.exits(1).says("charset");
}

#[tokio::test]
async fn each_try_starts_from_the_values_that_the_step_began_with() {
    let (url, _) = echo_server().await;
    let contract = r#"name: a
variables: { n: 0 }
steps:
- path: /login
  retry: { for: 300ms, every: 10ms }
  expectJson: { $.n: "{{n}}" }
  extract: { n: $.n }
finally:
- { path: "/{{n}}", expectJson: { $.uri: /7 } }
"#;
    let report = run(&url, contract, "--json").await.exits(1).json();
    assert_eq!(outcomes(&report), ["failed", "passed"]);
}

#[tokio::test]
async fn an_empty_link_or_a_null_is_not_used_as_if_it_were_a_value() {
    let url = mirror().await;
    let first = r#"{ path: /, query: { body: '{"e": "", "n": null, "l": [null]}' }, extract: { e: $.e, n: $.n, l: $.l } }"#;
    for (step, code, cause) in [
        (r#"method: DELETE, path: "{{e}}""#, 3, "an empty link"),
        (r#"path: /, query: { id: "{{l}}" }"#, 3, "is null"),
        (r#"method: POST, path: /, body: "id={{n}}""#, 3, "is null"),
        (
            r#"path: /, expectBody: { not: { contains: "{{n}}" } }"#,
            1,
            "is null",
        ),
    ] {
        let contract = format!("name: a\nsteps:\n- {first}\n- {{ {step} }}");
        run(&url, &contract, "").await.exits(code).says(cause);
    }
}

#[tokio::test]
async fn a_stranger_has_no_earlier_cookie_and_none_of_the_files_login() {
    let (url, _) = echo_server().await;
    let contract = r#"name: a
headers: { X-Auth: abcdefgh, X-Shop: one }
steps:
- { path: /login, credentialTag: none }
- path: /orders
  credentialTag: none
  expectJson:
    $.headers['cookie','x-auth','x-shop']: [one]
"#;
    run(&url, contract, "").await.exits(0);
}
