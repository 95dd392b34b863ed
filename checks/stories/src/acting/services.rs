//! The services that a story names.

use serde_json::Value;
use setpiece_common::json::plain;

use crate::story::Story;

/// The names under `context.services`, which may be a list, a map, or text with commas.
pub(super) fn services_in_context(story: &Story) -> Vec<String> {
    let written = story.context.as_ref().and_then(|it| it.get("services"));
    let names: Vec<String> = match written {
        Some(Value::Array(names)) => names.iter().map(plain).collect(),
        Some(Value::Object(services)) => services.keys().cloned().collect(),
        Some(Value::String(names)) => names.split(',').map(String::from).collect(),
        _ => Vec::new(),
    };
    names.iter().map(|it| it.trim().to_lowercase()).collect()
}
