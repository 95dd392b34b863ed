//! How instances are printed: one in full, or many as a table.

use anyhow::Result;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use setpiece_client::{Answer, parse_part, shell_exports, storage_state};
use setpiece_queue::use_cases::view::Instance;
use setpiece_store::CallError;

use crate::args::Format;
use crate::context::Context;
use crate::exit::usage;
use crate::output;

pub async fn print_instance(
    context: &Context,
    instance: &Answer<Instance>,
    format: Option<Format>,
) -> Result<()> {
    let is_other_than_json = matches!(format, Some(Format::Env | Format::StorageState));
    if context.json && is_other_than_json {
        return Err(usage("give `--json` or `--output`, not both"));
    }
    match format {
        Some(Format::Json) => output::print_exactly(&instance.text),
        Some(Format::Env) => output::print_exactly(shell_exports(&instance.value)?),
        Some(Format::StorageState) => {
            output::print_exactly(storage_state(&context.client, &instance.value).await?);
        }
        None => context.show(instance, print_fields),
    }
    Ok(())
}

fn print_fields(instance: &Instance) {
    let scenario = format!(
        "{} on {}/{}",
        instance.scenario, instance.app, instance.deployment
    );
    let subject = instance.subject.as_ref().map(ToString::to_string);
    let expires = match instance.finished_at {
        Some(_) => None,
        None => instance.expires_at.map(|time| time.to_string()),
    };
    let describe = |error: &CallError| format!("{} ({})", error.message, error.code);
    output::fields([
        ("Instance", Some(instance.id.to_string())),
        ("Status", Some(status_with_flags(instance))),
        ("Scenario", Some(scenario)),
        ("Snapshot", instance.snapshot.clone()),
        ("Subject", subject),
        ("Requested", Some(instance.requested_at.to_string())),
        ("Expires", expires),
        ("Up failed", instance.earlier_error().map(describe)),
        ("Error", instance.last_error.as_ref().map(describe)),
        ("Records", record_counts(&parse_part(&instance.refs))),
        (
            "Variables",
            pretty_unless_empty(&instance.resolved_variables),
        ),
        ("Auth", pretty_unless_empty(&instance.auth)),
    ]);
}

/// Such as `1 Shop, 2 Order`.
fn record_counts(refs: &Value) -> Option<String> {
    let mut counts = Vec::new();
    for (model, records) in refs.as_object()? {
        let count = records.as_array().map_or(1, Vec::len);
        counts.push(format!("{count} {model}"));
    }
    Some(counts.join(", "))
}

fn pretty_unless_empty(part: &Option<Box<RawValue>>) -> Option<String> {
    let value = parse_part(part);
    if value.is_null() || value == json!({}) {
        return None;
    }
    Some(format!("{value:#}"))
}

/// Such as `UP_SUCCESS, tearing down`.
fn status_with_flags(instance: &Instance) -> String {
    let mut text = instance.status_name();
    for flag in instance.flags() {
        text.push_str(", ");
        text.push_str(flag);
    }
    text
}

pub fn print_table(instances: &[&Instance], if_empty: &str) {
    let header = [
        "ID",
        "STATUS",
        "SCENARIO",
        "DEPLOYMENT",
        "SUBJECT",
        "REQUESTED",
    ];
    let mut rows = Vec::new();
    for instance in instances {
        rows.push([
            instance.id.to_string(),
            status_with_flags(instance),
            instance.scenario.clone(),
            format!("{}/{}", instance.app, instance.deployment),
            output::or_blank(instance.subject.as_ref()),
            instance.requested_at.to_string(),
        ]);
    }
    output::table(header, rows, if_empty);
}
