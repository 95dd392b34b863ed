//! An instance as environment variables.

use std::collections::BTreeMap;

use serde_json::Value;
use setpiece_common::json::plain;
use setpiece_common::text::{shell_quoted, variable_name};
use setpiece_core::sdk::Login;
use setpiece_queue::use_cases::view::Instance;

use crate::error::{Error, Result};
use crate::instance::parse_part;

/// The system limits the size of an environment, so the records get no more of it than this.
const RECORD_BYTES: usize = 32 << 10;

/// Returns `export` lines for a POSIX shell, with the instance's id, the login, the values of
/// its recipe's variables and its records. Each value is quoted, so that `eval` takes it as text.
pub fn shell_exports(instance: &Instance, login: &Login) -> Result<String> {
    let mut variables = vec![("SETPIECE_INSTANCE_ID".to_owned(), instance.id.to_string())];
    if let Some(header) = login.cookie_header() {
        variables.push(("SETPIECE_COOKIE".to_owned(), header));
    }

    let recipe_variables = parse_part(&instance.resolved_variables);
    let auth = parse_part(&instance.auth);
    let mut headers = Value::from_iter(login.headers.clone());
    // An endpoint's own `Cookie` header has a variable like any other.
    for (name, _) in auth["headers"].as_object().into_iter().flatten() {
        if name.eq_ignore_ascii_case("cookie") {
            headers[name] = login.cookie_header().into();
        }
    }
    let groups = [
        ("HEADER", &headers),
        ("LOGIN", &auth["credentials"]),
        ("VAR", &recipe_variables),
    ];
    for (prefix, group) in groups {
        let Some(values) = group.as_object() else {
            continue;
        };
        for (key, value) in values {
            let variable = format!("SETPIECE_{prefix}_{}", variable_name(key));
            if variables.iter().any(|(taken, _)| *taken == variable) {
                return Err(Error::VariableClash {
                    id: instance.id,
                    key: key.clone(),
                    variable,
                });
            }
            variables.push((variable, plain(value)));
        }
    }

    variables.extend(record_variables(&parse_part(&instance.records)));

    let mut lines = Vec::new();
    for (variable, value) in variables {
        lines.push(format!("export {variable}={}", shell_quoted(&value)));
    }
    Ok(lines.join("\n"))
}

/// A variable for each plain field of each record that has no `_count`. Two fields whose names
/// would be the same get none, so that neither can be taken for the other.
fn record_variables(records: &Value) -> Vec<(String, String)> {
    let mut by_name = BTreeMap::<String, Vec<String>>::new();
    let mut bytes = 0;
    for (alias, row) in records.as_object().into_iter().flatten() {
        for (field, value) in row.as_object().into_iter().flatten() {
            if value.is_null() || value.is_object() || value.is_array() {
                continue;
            }
            let name = format!(
                "SETPIECE_RECORD_{}_{}",
                variable_name(alias),
                variable_name(field)
            );
            let text = plain(value);
            if bytes + name.len() + text.len() <= RECORD_BYTES {
                bytes += name.len() + text.len();
                by_name.entry(name).or_default().push(text);
            }
        }
    }
    by_name.retain(|_, values| values.len() == 1);
    by_name
        .into_iter()
        .map(|(name, mut values)| (name, values.remove(0)))
        .collect()
}
