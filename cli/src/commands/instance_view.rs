//! How instances are printed: one in full, or many as a table.

use anyhow::Result;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use setpiece_client::{Answer, Logins, parse_part, shell_exports, with_login};
use setpiece_common::json;
use setpiece_common::text::shortened;
use setpiece_queue::use_cases::view::Instance;
use setpiece_store::CallError;

use crate::args::{Format, OutputArgs};
use crate::context::Context;
use crate::exit::usage;
use crate::output;

/// Prints one instance in the form that the flags ask for.
pub struct Printer<'a> {
    context: &'a Context,
    args: OutputArgs,
    logins: Logins,
}

impl<'a> Printer<'a> {
    pub fn new(context: &'a Context, args: OutputArgs) -> Result<Self> {
        if context.json && matches!(args.output, Some(Format::Env | Format::StorageState)) {
            return Err(usage("give `--json` or `--output`, not both"));
        }
        let logins = match (args.output, &args.login.login) {
            (Some(_), _) => Logins::of(context.project()?, None)?,
            (None, Some(_)) => return Err(usage("`--login` goes with `--output`")),
            (None, None) => Logins::default(),
        };
        Ok(Self {
            context,
            args,
            logins,
        })
    }

    pub fn prints_json(&self) -> bool {
        self.context.json || matches!(self.args.output, Some(Format::Json))
    }

    pub async fn print(&self, instance: &Answer<Instance>) -> Result<()> {
        let Some(format) = self.args.output else {
            self.context.show(instance, print_fields);
            return Ok(());
        };
        let alias = self.args.login.login.as_deref();
        let login = self
            .logins
            .log_in(&self.context.client, &instance.value, alias)
            .await?;
        output::print_exactly(match format {
            Format::Json => with_login(instance, &login),
            Format::Env => shell_exports(&instance.value, &login)?,
            Format::StorageState => json::text(&login.storage_state()),
        });
        Ok(())
    }
}

fn print_fields(instance: &Instance) {
    let scenario = format!(
        "{} on {}/{}",
        instance.scenario, instance.app, instance.deployment
    );
    let subject = instance.subject.as_ref().map(|it| it.with_test());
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
        ("Requested by", instance.requested_by.clone()),
        ("Torn down by", instance.torn_down_by.clone()),
        ("Expires", expires),
        ("Up failed", instance.earlier_error().map(describe)),
        ("Error", instance.last_error.as_ref().map(describe)),
        ("Records", record_counts(&parse_part(&instance.refs))),
        ("Aliases", aliases(instance)),
        ("Login", instance.login.clone()),
        (
            "Variables",
            pretty_unless_empty(&instance.resolved_variables),
        ),
        ("Auth", pretty_unless_empty(&instance.auth)),
    ]);
}

/// Such as `shop, orders[50], clerk (not certain)`.
fn aliases(instance: &Instance) -> Option<String> {
    let mut names = Vec::new();
    for (alias, rows) in parse_part(&instance.records).as_object()? {
        names.push(match rows.as_array() {
            Some(rows) => format!("{alias}[{}]", rows.len()),
            None => alias.clone(),
        });
    }
    for alias in instance.uncertain_records.keys() {
        names.push(format!("{alias} (not certain)"));
    }
    (!names.is_empty()).then(|| shortened(&names.join(", "), 500))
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
            output::or_blank(instance.subject.as_ref().map(|it| it.with_test())),
            instance.requested_at.to_string(),
        ]);
    }
    output::table(header, rows, if_empty);
}
