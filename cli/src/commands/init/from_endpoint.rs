//! A first recipe for an SDK endpoint: one user, and the records that its required fields refer to.

use serde_json::{Map, Value, json};
use setpiece_core::sdk::{Model, Schema};

/// Gives `None` if the endpoint lists no models.
pub fn recipes(schema: &Schema) -> Option<Value> {
    let first = model_named(schema, "user").or(schema.models.first())?;
    let mut create = Map::new();
    add_record(schema, first, &mut Vec::new(), &mut create);
    Some(json!({ "recipes": [{ "name": "standard", "create": create }] }))
}

fn letters(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

fn model_named<'a>(schema: &'a Schema, name: &str) -> Option<&'a Model> {
    let plural = format!("{name}s");
    let mut models = schema.models.iter();
    models.find(|model| [name, &plural].contains(&letters(&model.name).as_str()))
}

/// `waiting` names the models whose records refer to this one, which it must not refer to in turn.
fn add_record<'a>(
    schema: &'a Schema,
    model: &'a Model,
    waiting: &mut Vec<&'a str>,
    create: &mut Map<String, Value>,
) {
    waiting.push(&model.name);
    let mut record = json!({ "_alias": letters(&model.name) });
    for field in model
        .fields
        .iter()
        .filter(|field| field["isRequired"] == true)
    {
        let name = field["name"].as_str().unwrap_or_default();
        let parent = letters(name)
            .strip_suffix("id")
            .and_then(|parent| model_named(schema, parent));
        record[name] = match parent.filter(|parent| !waiting.contains(&parent.name.as_str())) {
            Some(parent) => {
                if !create.contains_key(&parent.name) {
                    add_record(schema, parent, waiting, create);
                }
                json!({ "_ref": letters(&parent.name) })
            }
            None => example(&letters(name), field["type"].as_str().unwrap_or_default()),
        };
    }
    waiting.pop();
    create.insert(model.name.clone(), json!([record]));
}

fn example(name: &str, kind: &str) -> Value {
    json!(match kind {
        "integer" | "number" => return json!(1),
        "boolean" => return json!(false),
        "json" => return json!({}),
        "timestamp" => "{{now}}",
        "date" => "{{today}}",
        "uuid" => "{{fake.string.uuid}}",
        _ if name.contains("email") => "{{fake.internet.email}}",
        _ if name.contains("password") => "only-for-tests",
        _ if name.contains("phone") => "{{fake.phone.number}}",
        _ if name.contains("url") => "{{fake.internet.url}}",
        _ => "{{fake.lorem.slug}}",
    })
}
