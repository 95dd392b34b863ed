//! Values that the document itself gives. Nothing is invented.

use std::rc::Rc;

use serde_json::{Map, Value};

use super::{Document, entries, items};

const DEPTH: usize = 24;
/// Schemas that refer to each other can describe an example of any size.
const VALUES: usize = 200;

/// With how many values it is made of.
pub type Example = (Rc<Value>, usize);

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
        // In Swagger 2.0 a parameter is its own schema.
        own.or_else(|| {
            self.example(holder.get("schema").unwrap_or(holder), 0)
                .map(|(value, _)| Rc::unwrap_or_clone(value))
        })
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
            return Some((Rc::new(given.clone()), 1));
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
            return self
                .example(item, depth + 1)
                .map(|(item, size)| (Rc::new(vec![Rc::unwrap_or_clone(item)].into()), size + 1));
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
            (Some(chosen), _) if !chosen.0.is_object() => Some(chosen),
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
        let (mut object, mut size) = start.map_or((Map::new(), 1), |(start, size)| {
            (start.as_object().cloned().unwrap_or_default(), size)
        });
        let mut parts = vec![schema];
        for at in 0..DEPTH {
            parts.extend(
                parts
                    .get(at)
                    .copied()
                    .into_iter()
                    .flat_map(|part| items(&part["allOf"]))
                    .map(|part| self.resolve(part))
                    .collect::<Vec<_>>(),
            );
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
            } else if let Some((value, more)) = self
                .example(field, depth + 1)
                .filter(|(_, more)| size + more <= VALUES)
            {
                object
                    .entry(name)
                    .or_insert_with(|| Rc::unwrap_or_clone(value));
                size += more;
            }
        }
        (!object.is_empty() && required.iter().all(|name| object.contains_key(*name)))
            .then(|| (Rc::new(object.into()), size))
    }
}
