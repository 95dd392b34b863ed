//! Values that the document itself gives. Nothing is invented.

use std::rc::Rc;

use serde_json::{Map, Value};

use super::document::{Document, Example, entries, items};

const DEPTH: usize = 24;
/// Schemas that refer to each other can describe an example of any size.
const VALUES: usize = 200;

/// With how many values it is made of.
impl Example {
    fn new(value: impl Into<Value>, size: usize) -> Self {
        Self {
            value: Rc::new(value.into()),
            size,
        }
    }

    fn into_value(self) -> Value {
        Rc::unwrap_or_clone(self.value)
    }
}

impl Document {
    /// For a parameter or a media type: its own example, or else its schema's.
    pub(super) fn example_of(&self, holder: &Value) -> Option<Value> {
        let named = || {
            entries(&holder["examples"])
                .chain(entries(&holder["x-examples"]))
                .find_map(|(_, example)| self.resolve(example).get("value"))
        };
        let own = holder
            .get("example")
            .or(holder.get("x-example"))
            .or_else(named)
            .filter(|example| !example.is_null())
            .cloned();
        if own.is_some() {
            return own;
        }
        // In Swagger 2.0 a parameter is its own schema.
        let schema = holder.get("schema").unwrap_or(holder);
        self.example(schema, 0).map(Example::into_value)
    }

    fn example(&self, schema: &Value, depth: usize) -> Option<Example> {
        let given = [
            &schema["example"],
            &schema["examples"][0],
            &schema["const"],
            &schema["default"],
            &schema["enum"][0],
        ];
        if let Some(given) = given.into_iter().find(|given| !given.is_null()) {
            return Some(Example::new(given.clone(), 1));
        }
        if depth > DEPTH {
            return None;
        }
        if let Some(reference) = schema["$ref"].as_str() {
            if let Some(known) = self.examples.borrow().get(reference) {
                return known.clone();
            }
            // While it is being worked out it has none, which ends a recursion.
            self.examples
                .borrow_mut()
                .insert(reference.to_owned(), None);
            let example = self.example(self.target(reference)?, depth + 1);
            self.examples
                .borrow_mut()
                .insert(reference.to_owned(), example.clone());
            return example;
        }
        if let Some(item) = schema.get("items") {
            let item = self.example(item, depth + 1)?;
            let size = item.size + 1;
            return Some(Example::new(vec![item.into_value()], size));
        }
        let mut alternatives = items(&schema["oneOf"])
            .chain(items(&schema["anyOf"]))
            .peekable();
        let chosen = if alternatives.peek().is_some() {
            Some(alternatives.find_map(|one| self.example(one, depth + 1))?)
        } else {
            None
        };
        match (chosen, &schema["allOf"]) {
            (Some(chosen), _) if !chosen.value.is_object() => Some(chosen),
            (None, Value::Array(parts))
                if parts.len() == 1
                    && schema.get("properties").is_none()
                    && schema.get("required").is_none() =>
            {
                self.example(&parts[0], depth + 1)
            }
            (chosen, _) => self.object(schema, chosen, depth),
        }
    }

    /// Needs an example for each required field, and takes those of the others that have one.
    fn object(&self, schema: &Value, start: Option<Example>, depth: usize) -> Option<Example> {
        let mut object = Map::new();
        let mut size = 1;
        if let Some(start) = start {
            object = start.value.as_object().cloned().unwrap_or_default();
            size = start.size;
        }
        // The schema and those that it includes with `allOf`. The limit ends a recursion.
        let mut parts = vec![schema];
        for at in 0..DEPTH {
            let Some(&part) = parts.get(at) else {
                break;
            };
            for included in items(&part["allOf"]) {
                parts.push(self.resolve(included));
            }
        }
        let mut required: Vec<_> = parts
            .iter()
            .flat_map(|part| items(&part["required"]))
            .filter_map(Value::as_str)
            .collect();
        for part in &parts {
            object.extend(
                entries(&part["example"]).map(|(name, value)| (name.clone(), value.clone())),
            );
        }
        for (name, field) in parts.iter().flat_map(|part| entries(&part["properties"])) {
            if field["readOnly"] == true || self.resolve(field)["readOnly"] == true {
                required.retain(|required| required != name);
            } else if let Some(example) = self.example(field, depth + 1)
                && size + example.size <= VALUES
            {
                size += example.size;
                object.entry(name).or_insert_with(|| example.into_value());
            }
        }
        let is_complete = required.iter().all(|name| object.contains_key(*name));
        if object.is_empty() || !is_complete {
            return None;
        }
        Some(Example::new(object, size))
    }
}
