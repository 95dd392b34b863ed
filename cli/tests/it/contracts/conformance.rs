//! `contract run --openapi`.

use axum::extract::Query;

use super::*;

const SPEC: &str = r##"
openapi: 3.0.3
servers: [{ url: "https://shop.test/v1" }]
paths:
  /orders/{id}:
    get:
      responses:
        2XX: { content: { application/json: { schema: { $ref: "schemas/order.yaml#/Order" } } } }
        409: { content: { "*/*": { schema: { type: object } } } }
        422: { content: { "*/*": { schema: { allOf: [{ required: [error] }] } } } }
        410: { headers: { Sunset: { required: true } } }
    delete: { responses: { 204: {} } }
  /orders/count:
    get: { responses: { 200: { content: { application/json: { schema: { type: integer, pattern: '^(?!0)' } } } } } }
"##;
const SCHEMAS: &str = r##"
Order:
  type: object
  required: [cents, password]
  properties:
    cents: { type: integer, minimum: 0, exclusiveMinimum: true }
    password: { writeOnly: true }
    parent: { nullable: true, allOf: [{ $ref: "#/Order" }] }
"##;

/// Serves the document, and otherwise answers as the query says.
async fn app() -> String {
    let answer = async |Query(asked): Query<std::collections::HashMap<String, String>>| {
        let part = |name, default: &str| asked.get(name).cloned().unwrap_or(default.into());
        let status: StatusCode = part("status", "200").parse().unwrap();
        (
            status,
            [("content-type", part("type", "application/json"))],
            part("body", "7"),
        )
    };
    let router = Router::new()
        .route("/spec/openapi.yaml", get(async || SPEC))
        .route("/spec/schemas/order.yaml", get(async || SCHEMAS))
        .fallback(answer);
    setpiece_testing::serve(router).await
}

#[tokio::test]
async fn each_answer_must_be_one_that_the_document_describes() {
    let url = app().await;
    let flags = format!("--openapi {url}/spec/openapi.yaml");
    for (query, cause) in [
        (
            r#"body: '{"cents": 1, "parent": {"cents": 0}}'"#,
            "at /parent/cents: must be > 0",
        ),
        ("body: '{}'", "missing properties 'cents'"),
        ("body: '{'", "the body is not JSON"),
        (
            "type: text/html",
            "the content type is text/html, and not application/json",
        ),
        (
            "status: 404",
            "GET /orders/{id}: the status 404 is not listed",
        ),
        (
            "status: 409, type: text/html, body: <p>",
            "the body is not JSON",
        ),
        (
            "status: 422, type: text/html, body: <p>",
            "the body is not JSON",
        ),
        ("status: 410", "the header Sunset is missing"),
    ] {
        let contract = format!(
            "name: a\nsteps:\n- {{ path: /v1/orders/1, query: {{ {query} }}, expect: [2xx, 4xx] }}"
        );
        run(&url, &contract, &flags).await.exits(1).says(cause);
    }
}

#[tokio::test]
async fn coverage_names_what_is_left_and_a_run_that_checks_nothing_does_not_pass() {
    let url = app().await;
    let flags = format!("--openapi {url}/spec/openapi.yaml");
    let contract = r#"name: a
steps:
- { path: /v1/orders/1, query: { body: '{"cents": 1, "parent": null}' } }
- path: /v1/orders/count
- path: /login
- { method: DELETE, path: /v1/orders/1, skip: later }
"#;
    let report = run(&url, contract, &format!("{flags} --json"))
        .await
        .exits(0)
        .json();
    assert_eq!(
        report["coverage"],
        json!({ "operationCount": 3, "coveredCount": 2, "uncovered": ["DELETE /orders/{id}"], "unlistedSteps": ["a.yaml:5"], "uncheckedPatterns": ["^(?!0)"] })
    );
    run(&url, "name: a\nsteps: [{ path: /orders/1 }]", &flags)
        .await
        .exits(3)
        .says("cover 0 of 3 operations")
        .says("no request is for an operation of the document");
}
