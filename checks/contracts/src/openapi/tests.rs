use serde_json::json;
use setpiece_checks::source::Source;

use super::document::{Document, entries};
use crate::RunWith;

fn document(text: &str) -> Document {
    Document::parse(&Source::decode("spec", text.as_bytes()).unwrap()).unwrap()
}

/// Also checks that it is a valid contract.
fn scaffold(text: &str) -> String {
    let scaffold = document(text).digest().scaffold();
    crate::check(
        &Source::decode("scaffold", scaffold.as_bytes()).unwrap(),
        RunWith::NoScenario,
    )
    .unwrap_or_else(|invalid| panic!("{invalid}\n{scaffold}"));
    scaffold
}

const TREES: &str = r##"
openapi: 3.1.0
info: { title: "Trees: #1" }
servers: [{ url: "https://{region}.example.test/v1", variables: { region: { default: eu } } }]
paths:
  /trees:
    post:
      summary: Plant a tree
      requestBody: { $ref: "#/components/requestBodies/Tree" }
      responses: { 201: { description: made }, 400: { description: refused } }
  /trees/{id}/leaves/{leaf}:
    parameters:
      - { name: id, in: path, example: shared }
      - { name: leaf, in: path, schema: { type: string } }
    get:
      parameters:
        - { name: leaf, in: path, examples: { one: { value: a/b } } }
        - { name: kind, in: query, required: true, schema: { enum: ["no", "yes"] } }
        - { name: optional, in: query }
      responses: { 2XX: { description: found } }
    delete:
      responses: { default: { $ref: "other.yaml#/Gone" } }
  /templates:
    put:
      requestBody: { content: { application/json: { example: { text: "Hello {{name}}" } } } }
components:
  requestBodies:
    Tree: { content: { application/xml: {}, application/json: { schema: { $ref: "#/components/schemas/Tree" } } } }
  schemas:
    Tree:
      allOf: [{ $ref: "#/components/schemas/Named" }]
      required: [id]
      properties:
        id: { type: integer, readOnly: true }
        children: { type: array, items: { $ref: "#/components/schemas/Tree" } }
    Named: { required: [name], properties: { name: { type: string, maxLength: 9, examples: [Oak] } } }
"##;

#[test]
fn a_step_is_filled_from_the_documents_examples_or_skipped_with_the_reason() {
    insta::assert_snapshot!(scaffold(TREES));
    assert_eq!(
        scaffold(&format!(
            "\u{feff}{}",
            TREES.replace('\n', "\r\n").replace("    get:", "    GET:")
        )),
        scaffold(TREES)
    );
}

#[test]
fn a_digest_keeps_recursive_schemas_as_references() {
    let document = document(TREES);
    let digest = serde_json::to_value(document.digest()).unwrap();
    assert_eq!(
        json!([digest["operationCount"], digest["servers"]]),
        json!([4, ["https://eu.example.test/v1"]])
    );
    assert_eq!(
        entries(&digest["schemas"])
            .map(|(name, _)| name)
            .collect::<Vec<_>>(),
        ["#/components/schemas/Named", "#/components/schemas/Tree"]
    );
    assert_eq!(
        digest["schemas"]["#/components/schemas/Named"]["properties"]["name"]["maxLength"],
        9
    );
    assert!(
        digest["warnings"][0]
            .as_str()
            .unwrap()
            .contains("other.yaml#/Gone")
    );
}

#[test]
fn swagger_has_its_bodies_among_the_parameters() {
    let post =
        |parameters| json!({ "post": { "parameters": parameters, "responses": { "200": {} } } });
    let paths = json!({
        "/json": post(json!([{ "name": "it", "in": "body", "schema": { "example": { "a": 1 } } }])),
        "/form": post(json!([{ "name": "a", "in": "formData", "required": true, "type": "integer", "default": 1 }])),
        "/unknown": post(json!([{ "name": "a", "in": "formData", "required": true, "type": "string" }])),
    });
    insta::assert_snapshot!(scaffold(
        &json!({ "swagger": "2.0", "host": "localhost:8089", "schemes": ["http"], "basePath": "/api", "paths": paths })
            .to_string()
    ));
}

#[test]
fn schemas_that_multiply_or_loop_give_a_small_result() {
    let reference = |number: usize| json!({ "$ref": format!("#/definitions/{number}") });
    let mut definitions: serde_json::Map<_, _> = (0..200).map(|number| (number.to_string(), json!({ "properties": { "a": reference(number + 1), "b": reference(number + 1), "c": { "example": 1 } } }))).collect();
    definitions.insert("200".into(), reference(200));
    let paths = json!({ "/": { "post": { "parameters": [{ "in": "body", "schema": reference(0) }, reference(200)] } } });
    assert!(
        scaffold(
            &json!({ "swagger": "2.0", "paths": paths, "definitions": definitions }).to_string()
        )
        .len()
            < 20_000
    );
}

#[test]
fn an_outline_keeps_the_operations_that_bear_on_the_topic_and_ends_in_a_schema_that_recurses() {
    let body = json!({ "content": { "application/json": { "schema": { "$ref": "#/components/schemas/Invoice" } } } });
    let mut paths: serde_json::Map<_, _> = (0..500)
        .map(|number| (format!("/things{number}"), json!({ "get": {} })))
        .collect();
    paths.insert(
        "/invoices".into(),
        json!({ "post": { "requestBody": body } }),
    );
    let properties = json!({ "state": { "enum": ["open", "paid"], "example": "PLANTED" }, "parent": { "$ref": "#/components/schemas/Invoice" } });
    let schemas =
        json!({ "Invoice": { "type": "object", "required": ["state"], "properties": properties } });
    let document = json!({ "openapi": "3.1.0", "servers": [{ "url": "https://a.test/v2/" }], "paths": paths, "components": { "schemas": schemas } });
    let outline = Document::parse(&Source::decode("a", document.to_string().as_bytes()).unwrap())
        .unwrap()
        .outline();
    let shape = "{state*: open|paid, parent: {state*: open|paid, parent: {state*: open|paid, parent: object}}}";
    let kept = outline.about("Pay an invoice", 250);
    assert_eq!(
        kept[1..],
        [
            &json!({ "action": "POST", "path": "/v2/invoices", "about": format!("application/json body {shape}") })
        ]
    );
}
