//! Values that the document itself gives. Nothing is invented.

use setpiece_checks::value::{Json, Object};

use super::document::Document;

const DEPTH: usize = 24;
/// Schemas that refer to each other can describe an example of any size. Optional fields are left
/// out once this many values have been found.
const MOST_VALUES: usize = 200;
/// How many schemas are looked at for one example. The second half is kept for required fields.
const MOST_VISITS: usize = 4_000;

/// The search for one example. It remembers no result, since whether a schema has an example
/// depends on the schemas that it is inside of.
struct Search<'a> {
    document: &'a Document,
    /// The references that have led to the present schema. Meeting one again ends a cycle.
    inside: Vec<&'a str>,
    values: usize,
    visits: usize,
}

impl Document {
    /// For a parameter or a media type: its own example, or else its schema's.
    pub(super) fn example_of(&self, holder: &Json) -> Option<Json> {
        if let Some(given) = self.given_example(holder) {
            return Some(given);
        }
        let mut search = Search {
            document: self,
            inside: Vec::new(),
            values: 0,
            visits: 0,
        };
        search.example(schema_in(holder), 0)
    }

    pub(super) fn given_example(&self, holder: &Json) -> Option<Json> {
        let mut named = holder["examples"]
            .entries()
            .chain(holder["x-examples"].entries());
        let first_named = named.find_map(|(_, example)| {
            let example = self.resolve(example);
            example.get("dataValue").or(example.get("value"))
        });
        let given = holder
            .get("example")
            .or(holder.get("x-example"))
            .or(first_named)?;
        // Documents in several files often keep an example in one of its own.
        let given = self.follow(given).filter(|given| !given.is_null())?;
        Some(self.typed_as(schema_in(holder), given))
    }

    /// YAML reads `example: 1.10` as a number, even where the schema says that it is a string.
    fn typed_as(&self, schema: &Json, given: &Json) -> Json {
        let schema = self.resolve(schema);
        match given {
            Json::Number(_) | Json::Bool(_) if schema["type"] == "string" => given.plain().into(),
            Json::Array(items) => Json::Array(
                items
                    .iter()
                    .map(|it| self.typed_as(&schema["items"], it))
                    .collect(),
            ),
            Json::Object(fields) => {
                let mut typed = Object::new();
                for (name, field) in fields {
                    typed.insert(
                        name.clone(),
                        self.typed_as(&schema["properties"][name], field),
                    );
                }
                Json::Object(typed)
            }
            _ => given.clone(),
        }
    }
}

/// In Swagger 2.0 a parameter is its own schema.
fn schema_in(holder: &Json) -> &Json {
    holder.get("schema").unwrap_or(holder)
}

fn given_value(schema: &Json) -> Option<&Json> {
    let given = [
        schema.get("example"),
        schema["examples"].items().first(),
        schema.get("const"),
        schema.get("default"),
        schema["enum"].items().first(),
    ];
    given.into_iter().flatten().find(|given| !given.is_null())
}

impl<'a> Search<'a> {
    fn example(&mut self, schema: &'a Json, depth: usize) -> Option<Json> {
        self.visits += 1;
        if let Some(given) = given_value(schema) {
            self.values += 1;
            return Some(self.document.typed_as(schema, self.document.follow(given)?));
        }
        if depth > DEPTH || self.visits > MOST_VISITS {
            return None;
        }
        if let Some(reference) = schema["$ref"].as_str() {
            let target = self.document.target(reference)?;
            if self.inside.contains(&reference) {
                return None;
            }
            self.inside.push(reference);
            let example = self.example(target, depth + 1);
            self.inside.pop();
            return example;
        }
        if let Some(item) = schema.get("items") {
            return Some(Json::Array(vec![self.example(item, depth + 1)?]));
        }
        let alternatives: Vec<_> = schema["oneOf"]
            .items()
            .iter()
            .chain(schema["anyOf"].items())
            .collect();
        if !alternatives.is_empty() {
            return match alternatives
                .into_iter()
                .find_map(|one| self.example(one, depth + 1))?
            {
                Json::Object(chosen) => self.object(schema, chosen, depth),
                chosen => Some(chosen),
            };
        }
        let has_own_fields = schema.get("properties").is_some() || schema.get("required").is_some();
        match schema["allOf"].items() {
            [only] if !has_own_fields => self.example(only, depth + 1),
            _ => self.object(schema, Object::new(), depth),
        }
    }

    /// Needs an example for each required field, and takes those of the others that have one.
    fn object(&mut self, schema: &'a Json, mut object: Object, depth: usize) -> Option<Json> {
        let document = self.document;
        // The schema and those that it includes with `allOf`. The limit ends a recursion.
        let mut parts = vec![schema];
        for at in 0..DEPTH {
            let Some(&part) = parts.get(at) else {
                break;
            };
            for included in part["allOf"].items() {
                parts.push(document.follow(included)?);
            }
        }
        let mut required = Vec::new();
        for part in &parts {
            required.extend(part["required"].items().iter().filter_map(Json::as_str));
            if let Json::Object(given) = document.typed_as(part, &part["example"]) {
                object.extend(given);
            }
        }
        for (name, field) in parts.iter().flat_map(|part| part["properties"].entries()) {
            if field["readOnly"].is_true() || document.resolve(field)["readOnly"].is_true() {
                required.retain(|required| required != name);
                continue;
            }
            let is_wanted = required.contains(&name.as_str()) || self.has_room_for(field);
            if is_wanted
                && !object.contains_key(name)
                && let Some(example) = self.example(field, depth + 1)
            {
                object.insert(name.clone(), example);
            }
        }
        let is_complete = required.iter().all(|name| object.contains_key(*name));
        if object.is_empty() || !is_complete {
            return None;
        }
        Some(Json::Object(object))
    }

    fn has_room_for(&self, optional_field: &Json) -> bool {
        let needs_no_search = given_value(optional_field).is_some();
        self.values < MOST_VALUES && (needs_no_search || self.visits < MOST_VISITS / 2)
    }
}
