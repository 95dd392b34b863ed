//! An instance as environment variables.

use setpiece_common::json::plain;
use setpiece_common::text::{shell_quoted, variable_name};
use setpiece_queue::use_cases::view::Instance;

use super::auth::Login;
use crate::error::{Error, Result};
use crate::instance::parse_part;

/// Returns `export` lines for a POSIX shell, with the instance's id, its login and the values of
/// its recipe's variables. Each value is quoted, so that `eval` takes it as text.
pub fn shell_exports(instance: &Instance) -> Result<String> {
    let login = Login::of(instance);
    let mut variables = vec![("SETPIECE_INSTANCE_ID".to_owned(), instance.id.to_string())];
    if let Some(header) = login.cookie_header() {
        variables.push(("SETPIECE_COOKIE".to_owned(), header));
    }

    let recipe_variables = parse_part(&instance.resolved_variables);
    let groups = [
        ("HEADER", &login.auth["headers"]),
        ("LOGIN", &login.auth["credentials"]),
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

    let mut lines = Vec::new();
    for (variable, value) in variables {
        lines.push(format!("export {variable}={}", shell_quoted(&value)));
    }
    Ok(lines.join("\n"))
}
