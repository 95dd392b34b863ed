//! From conditions as they are written to ones that can be evaluated.

use regex::Regex;
use setpiece_checks::scope::whole_token;
use setpiece_checks::value::Json;
use setpiece_checks::yaml::{At, Yaml};
use setpiece_common::text::{suggest, tokens};

use super::kinds::{Condition, Shape};
use crate::literal::{AmbiguousNumber, json_literal};

const NAMES: [&str; 10] = [
    "equals",
    "not",
    "each",
    "contains",
    "matches",
    "exists",
    "greaterThan",
    "lessThan",
    "type",
    "length",
];
const TYPES: [&str; 7] = [
    "string", "number", "integer", "boolean", "array", "object", "null",
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum ConditionError {
    #[error("`{name}` takes {wanted}")]
    Operand { name: String, wanted: String },
    #[error(
        "unknown condition `{name}` (to compare with an object, put it under `equals`){suggestion}"
    )]
    Unknown { name: String, suggestion: String },
    #[error(
        "a value is missing here; write `null`, `\"\"` or `exists: true` if you mean one of those"
    )]
    Blank,
    #[error(
        "a wildcard, a filter or a slice gives a list, and this condition is for one value; put it under `each`, or use `contains`"
    )]
    ForOneValue,
    #[error("`{0}` is for JSON, and this is text")]
    ForJson(&'static str),
    #[error("`not` takes one condition, since with two it could mean \"neither\" or \"not both\"")]
    SeveralUnderNot,
    #[error(
        "`{0}` is compared as a field's name here, and not taken as a condition; select that field with a JSONPath of its own"
    )]
    ConditionInValue(String),
    #[error(
        "between double quotes YAML reads `\\b` as a backspace; put this pattern in single quotes"
    )]
    Backspace,
    #[error(transparent)]
    Number(#[from] AmbiguousNumber),
}

/// Where a condition stands.
#[derive(Clone, Copy)]
struct Context {
    shape: Shape,
    /// Under a `not`, a comparison that can never hold would make a check that can never fail.
    is_negated: bool,
    is_length: bool,
}

/// A map lists conditions, and anything else is a value to equal.
pub(crate) fn read(written: &At<Yaml>, shape: Shape) -> Result<Vec<Condition>, ConditionError> {
    let context = Context {
        shape,
        is_negated: false,
        is_length: false,
    };
    read_all(written, context)
}

fn read_all(written: &At<Yaml>, context: Context) -> Result<Vec<Condition>, ConditionError> {
    match &written.value {
        Yaml::Map(entries) if !entries.is_empty() => entries
            .iter()
            .map(|(name, operand)| read_one(name, operand, context))
            .collect(),
        _ => Ok(vec![read_one("equals", written, context)?]),
    }
}

fn read_one(name: &str, operand: &At<Yaml>, context: Context) -> Result<Condition, ConditionError> {
    let needs = |wanted: &str| ConditionError::Operand {
        name: name.into(),
        wanted: wanted.into(),
    };
    if !NAMES.contains(&name) {
        return Err(ConditionError::Unknown {
            name: name.into(),
            suggestion: suggest(name, NAMES),
        });
    }
    if operand.is_blank() {
        return Err(ConditionError::Blank);
    }
    let is_token = operand.text().and_then(whole_token).is_some();
    let is_for_one_value = match name {
        "equals" => !is_token && !matches!(operand.value, Yaml::List(_)),
        "type" => operand.text() != Some("array"),
        "matches" | "greaterThan" | "lessThan" => true,
        _ => false,
    };
    if context.shape == Shape::Matches && is_for_one_value {
        return Err(ConditionError::ForOneValue);
    }
    let is_about_count = match name {
        "equals" => is_token || operand.text().is_some_and(is_count),
        "not" | "greaterThan" | "lessThan" => true,
        _ => false,
    };
    if context.is_length && !is_about_count {
        return Err(ConditionError::Operand {
            name: "length".into(),
            wanted: "a whole number, or conditions on one".into(),
        });
    }
    let number = || match operand.to_json() {
        value @ Json::Number(_) => Ok(value),
        value if is_token => Ok(value),
        _ => Err(needs("a number")),
    };

    match name {
        "equals" => Ok(Condition::Equals(read_value(operand, context)?)),
        "not" => {
            let is_negated = true;
            let mut inner = read_all(
                operand,
                Context {
                    is_negated,
                    ..context
                },
            )?;
            if inner.len() > 1 {
                return Err(ConditionError::SeveralUnderNot);
            }
            Ok(Condition::Not(Box::new(inner.remove(0))))
        }
        "each" if context.shape == Shape::Text => Err(ConditionError::ForJson("each")),
        "each" => {
            let shape = context.shape.of_item();
            Ok(Condition::Each(read_all(
                operand,
                Context { shape, ..context },
            )?))
        }
        "contains" => {
            let part = read_value(operand, context)?;
            if part.as_object().is_some_and(|fields| fields.is_empty()) {
                return Err(needs("at least one field, since any object contains `{}`"));
            }
            let typed = operand
                .text()
                .filter(|_| part.as_str().is_none())
                .map(String::from);
            Ok(Condition::Contains { part, typed })
        }
        "matches" => match operand.text() {
            Some(pattern) if pattern.contains('\u{8}') => Err(ConditionError::Backspace),
            Some(pattern) if tokens(pattern).next().is_none() => match Regex::new(pattern) {
                Ok(pattern) => Ok(Condition::Matches(pattern)),
                Err(error) => {
                    // The lines before the last only draw the pattern again.
                    let message = error.to_string();
                    let reason = message.lines().last().unwrap_or_default();
                    Err(needs(&format!("a regular expression ({reason})")))
                }
            },
            _ => Err(needs(
                "a regular expression, in quotes and with no token in it",
            )),
        },
        "exists" => match operand.to_json() {
            Json::Bool(exists) => Ok(Condition::Exists(exists)),
            _ => Err(needs("true or false")),
        },
        "type" => {
            let wanted = operand.text().unwrap_or_default().to_ascii_lowercase();
            let Some(known) = TYPES.iter().find(|known| **known == wanted) else {
                return Err(needs(&TYPES.join(", ")));
            };
            if context.shape.is_text() && (wanted != "string" || context.is_negated) {
                return Err(ConditionError::ForJson("type"));
            }
            Ok(Condition::Type(known))
        }
        "length" => {
            let context = Context {
                shape: Shape::Text,
                is_length: true,
                ..context
            };
            Ok(Condition::Length(read_all(operand, context)?))
        }
        "greaterThan" => Ok(Condition::GreaterThan(number()?)),
        _ => Ok(Condition::LessThan(number()?)),
    }
}

/// A length is compared as text, so `00` would equal none.
fn is_count(text: &str) -> bool {
    text.parse::<usize>()
        .is_ok_and(|count| count.to_string() == text)
}

/// What `equals` or `contains` compares with.
fn read_value(operand: &At<Yaml>, context: Context) -> Result<Json, ConditionError> {
    if context.shape.is_text() {
        return match operand.text() {
            Some(text) => Ok(text.into()),
            None if context.is_negated => Err(ConditionError::ForJson("a list or a map")),
            None => Ok(json_literal(operand)?),
        };
    }
    if context.is_negated
        && let Some(name) = find_condition_in(operand)
    {
        return Err(ConditionError::ConditionInValue(name));
    }
    Ok(json_literal(operand)?)
}

/// Finds `matches` in `contains: { name: { matches: "^T" } }`.
fn find_condition_in(operand: &At<Yaml>) -> Option<String> {
    // Real objects often have fields called `type` and `length`.
    let is_condition = |key: &str| NAMES.contains(&key) && key != "type" && key != "length";
    let mut found = None;
    operand.each_node(&mut |node| {
        if let Yaml::Map(entries) = &node.value
            && let Some((first, _)) = entries.iter().find(|(key, _)| is_condition(key))
            && entries.iter().all(|(key, _)| NAMES.contains(&key.as_str()))
        {
            found = Some(first.value.clone());
        }
    });
    found
}
