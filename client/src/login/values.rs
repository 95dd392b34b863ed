//! An instance as the values of a check's tokens.

use serde_json::value::RawValue;
use setpiece_checks::scope::{Scope, UNCERTAIN_RECORDS};
use setpiece_checks::value::{Json, parse_lenient};
use setpiece_queue::use_cases::view::Instance;

/// What `{{records.owner.email}}`, `{{testRunId}}` and the recipe's variables stand for.
pub fn token_values(instance: &Instance) -> Scope {
    let id = instance.id.to_string();
    let mut values = Scope::default();
    values.set("testRunShortId", setpiece_core::ids::short_id(&id));
    values.set("testRunId", id);
    values.set("records", exactly(&instance.records));
    if !instance.uncertain_records.is_empty() {
        values.set(
            UNCERTAIN_RECORDS,
            &serde_json::json!(instance.uncertain_records),
        );
    }
    if let Json::Object(variables) = exactly(&instance.resolved_variables) {
        values.0.extend(variables);
    }
    values.set("refs", exactly(&instance.refs));
    values.set("auth", exactly(&instance.auth));
    values.set("metadata", exactly(&instance.metadata));
    values
}

/// A part of the instance, with its numbers as the endpoint sent them.
fn exactly(part: &Option<Box<RawValue>>) -> Json {
    let parsed = part.as_ref().and_then(|part| parse_lenient(part.get()));
    parsed.unwrap_or_default()
}
