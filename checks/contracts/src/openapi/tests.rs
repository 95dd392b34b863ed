use serde_json::{Value, json};
use setpiece_checks::source::Source;

use super::{Document, Filter, Level, Origin, load};
use crate::RunWith;

fn document(text: &str) -> Document {
    Document::parse(&Source::decode("spec", text.as_bytes()).unwrap()).unwrap()
}

/// Also checks that it is a valid contract.
fn scaffold(text: &str) -> String {
    scaffold_of(&document(text))
}

fn scaffold_of(document: &Document) -> String {
    let scaffold = document.scaffold(&Filter::default());
    crate::check(
        &Source::decode("scaffold", scaffold.as_bytes()).unwrap(),
        RunWith::NoScenario,
    )
    .unwrap_or_else(|invalid| panic!("{invalid}\n{scaffold}"));
    scaffold
}

/// The steps of the scaffold.
fn steps(document: &Document) -> Vec<Value> {
    let source = Source::decode("scaffold", scaffold_of(document).as_bytes()).unwrap();
    source.yaml::<Value>().unwrap()["steps"]
        .as_array()
        .unwrap()
        .clone()
}

fn digest(document: &Document, filter: &Filter, level: Level, page: usize) -> Value {
    let text = serde_json::to_string(&document.digest(filter, level, page).unwrap());
    text.unwrap().parse().unwrap()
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
    let digest = digest(&document, &Filter::default(), Level::Details, 1);
    assert_eq!(
        json!([digest["operationCount"], digest["servers"]]),
        json!([4, ["https://eu.example.test/v1"]])
    );
    assert_eq!(
        digest["schemas"]
            .as_object()
            .unwrap()
            .keys()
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

#[test]
fn a_parameter_is_written_in_its_style() {
    let (list, object) = ("example: [1, a b]", "example: { r: 1, g: 2 }");
    for (version, place, how, example, written) in [
        ("3.0.3", "query", "explode: false", list, "/x?p=1,a%20b"),
        ("3.0.3", "query", "style: form", object, "/x?r=1&g=2"),
        ("3.0.3", "query", "explode: false", object, "/x?p=r,1,g,2"),
        (
            "3.0.3",
            "query",
            "style: deepObject",
            object,
            "/x?p[r]=1&p[g]=2",
        ),
        (
            "3.0.3",
            "query",
            "style: pipeDelimited",
            list,
            "/x?p=1%7Ca%20b",
        ),
        (
            "3.0.3",
            "query",
            "content: { application/json: {} }",
            "example: [1]",
            "/x?p=%5B1%5D",
        ),
        ("3.0.3", "path", "style: simple", list, "/x/1,a%20b"),
        ("3.0.3", "path", "explode: true", object, "/x/r=1,g=2"),
        (
            "3.0.3",
            "path",
            "style: label, explode: true",
            list,
            "/x/.1.a%20b",
        ),
        ("3.0.3", "path", "style: matrix", list, "/x/;p=1,a%20b"),
        (
            "3.0.3",
            "path",
            "style: matrix, explode: true",
            object,
            "/x/;r=1;g=2",
        ),
        (
            "3.2.0",
            "querystring",
            "content: { application/x-www-form-urlencoded: {} }",
            object,
            "/x?r=1&g=2",
        ),
        ("2.0", "query", "type: array", "default: [1, 2]", "/x?p=1,2"),
        (
            "2.0",
            "query",
            "collectionFormat: ssv",
            "default: [1, 2]",
            "/x?p=1%202",
        ),
    ] {
        let path = if place == "path" { "/x/{p}" } else { "/x" };
        let parameter = format!("{{ name: p, in: {place}, required: true, {how}, {example} }}");
        let text = format!(
            "openapi: {version}\npaths:\n  {path}:\n    get: {{ parameters: [{parameter}] }}"
        );
        let step = &steps(&document(&text))[0];
        assert_eq!(
            (step["path"].as_str(), step.get("skip")),
            (Some(written), None),
            "{parameter}"
        );
    }
}

#[test]
fn a_step_that_would_be_wrong_is_skipped_and_numbers_keep_their_digits() {
    insta::assert_snapshot!(scaffold(
        r##"
openapi: 3.2.0
servers: [{ url: "http://localhost:1/v1" }]
paths:
  /login:
    servers: [{ url: "http://localhost:1" }]
    get: {}
    put: { servers: [{ url: "http://localhost:1/v1/" }] }
  /cups:
    get:
      requestBody: { content: { application/json: { schema: { required: [a] } } } }
    post:
      requestBody: { required: false, content: { application/json: { schema: { required: [a] } } } }
    put:
      requestBody: { content: { application/json: { schema: { required: [a] } } } }
    patch:
      parameters: [{ $ref: "#/nowhere" }]
    query:
      parameters:
        - { name: zip, in: query, required: true, example: 01234 }
        - { name: ids, in: header, required: true, example: [1, 2] }
      requestBody: { content: { application/json: { $ref: "#/components/mediaTypes/Search" } } }
    additionalOperations: { PURGE: {} }
    delete:
      parameters: [{ name: id, in: Query, example: 1 }]
  /forms:
    get:
      parameters: [{ name: f, in: query, required: true, style: deepObject, example: { a: { b: 1 } } }]
    post:
      requestBody:
        content:
          application/x-www-form-urlencoded:
            example: { ids: [1, 2], tags: [a, b], owner: { id: 1 } }
            encoding: { ids: { explode: false }, owner: { style: deepObject } }
    put:
      requestBody: { content: { multipart/form-data: { example: { title: tea } } } }
    patch:
      requestBody:
        required: true
        content: { multipart/form-data: { schema: { properties: { logo: { format: binary, example: a.png } } } } }
components:
  mediaTypes:
    Search:
      schema: { properties: { version: { type: string }, wei: { minimum: -9223372036854776000, maximum: 1e999 } } }
      examples: { one: { dataValue: { version: 1.10, wei: 123456789012345678901 } } }
"##
    ));
}

#[test]
fn an_example_in_a_cycle_does_not_depend_on_what_was_met_before() {
    let steps = steps(&document(
        r##"
swagger: "2.0"
paths:
  /teams: { post: { parameters: [{ in: body, schema: { $ref: "#/definitions/Team" } }] } }
  /people: { post: { parameters: [{ in: body, schema: { $ref: "#/definitions/Person" } }] } }
  /moves: { post: { parameters: [{ in: body, schema: { $ref: "#/definitions/Move" } }] } }
definitions:
  Team: { properties: { name: { example: Red }, people: { items: { $ref: "#/definitions/Person" } } } }
  Person: { required: [team], properties: { team: { $ref: "#/definitions/Team" } } }
  Move: { required: [who], properties: { to: { $ref: "#/definitions/Team" }, who: { $ref: "#/definitions/Person" } } }
"##,
    ));
    let person = json!({ "team": { "name": "Red" } });
    assert_eq!(
        (&steps[1]["body"], &steps[2]["body"]["who"]),
        (&person, &person)
    );
}

#[tokio::test]
async fn references_lead_to_other_files_but_not_out_of_the_repository() {
    let folder = tempfile::tempdir().unwrap();
    let root = r##"
openapi: 3.0.3
paths:
  /cups: { $ref: "paths/all cups.yaml" }
  /pots: { post: { $ref: "../common/pot.json#/add" } }
  /keys: { post: { requestBody: { $ref: ../../outside.yaml } } }
  /links: { post: { requestBody: { $ref: link.yaml } } }
  /hosts: { post: { requestBody: { $ref: "http://127.0.0.1:1/body.yaml" } } }
components: { schemas: { Colour: { example: blue } } }
"##;
    let pot = r##"{
  "add": { "requestBody": { "content": { "application/json": { "schema": { "$ref": "#/Pot" } } } } },
  "Pot": { "properties": { "colour": { "$ref": "../api/openapi.yaml#/components/schemas/Colour" } } }
}"##;
    for (name, text) in [
        ("repository/api/openapi.yaml", root),
        (
            "repository/api/paths/all cups.yaml",
            "put: { $ref: '../../common/pot.json#/add' }",
        ),
        ("repository/common/pot.json", pot),
        (
            "outside.yaml",
            "content: { text/plain: { example: PLANTED } }",
        ),
    ] {
        setpiece_checks::files::write_whole(&folder.path().join(name), text).unwrap();
    }
    let repository = &folder.path().join("repository");
    std::os::unix::fs::symlink("../../outside.yaml", repository.join("api/link.yaml")).unwrap();
    let path = &repository.join("api/openapi.yaml");
    let source = Source::decode("spec", root.as_bytes()).unwrap();
    let document = load(&source, Origin::File { path, repository })
        .await
        .unwrap();

    let steps = steps(&document);
    let bodies: Value = steps.iter().map(|step| step["body"].clone()).collect();
    assert_eq!(
        bodies,
        json!([{ "colour": "blue" }, { "colour": "blue" }, null, null, null])
    );
    assert!(steps[2..].iter().all(|step| step["skip"].is_string()));
    assert_eq!(
        document.warnings(),
        [
            "references to ../../outside.yaml are not followed: it is outside the repository and the document's folder",
            "references to http://127.0.0.1:1/body.yaml are not followed: it is on another host",
            "references to link.yaml are not followed: it is outside the repository and the document's folder",
        ]
    );
}

#[test]
fn a_large_document_is_digested_a_page_at_a_time() {
    let mut paths = serde_json::Map::new();
    let mut schemas = serde_json::Map::new();
    for number in 0..1_050 {
        let next = json!({ "$ref": format!("#/definitions/{}", (number + 1) % 1_050) });
        let tag = if number % 2 == 0 { "Even" } else { "Odd" };
        let get = json!({ "summary": "Show a thing", "tags": [tag], "responses": { "200": { "schema": next } } });
        paths.insert(format!("/things{number}"), json!({ "get": get }));
        schemas.insert(
            number.to_string(),
            json!({ "description": "long ".repeat(100), "items": next }),
        );
    }
    let document =
        document(&json!({ "swagger": "2.0", "paths": paths, "definitions": schemas }).to_string());
    let all = Filter::default();

    let last = digest(&document, &all, Level::Index, 11);
    assert_eq!(
        last["operations"][49],
        json!({ "method": "GET", "path": "/things1049", "summary": "Show a thing" })
    );
    assert_eq!(last["tags"], json!({ "Even": 525, "Odd": 525 }));
    assert!(document.digest(&all, Level::Index, 12).is_err());

    let filter = Filter {
        search: Some("SHOW things104".into()),
        tag: Some("odd".into()),
    };
    let found = digest(&document, &filter, Level::Details, 1);
    assert_eq!(
        (&found["matchCount"], &found["operations"][0]["path"]),
        (&json!(5), &json!("/things1041"))
    );
    assert!(
        found["schemas"]["#/definitions/1042"].is_object() && found["schemasLeftOut"].is_array()
    );
    assert!(found.to_string().len() < 40_000);
}
