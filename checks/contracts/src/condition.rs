//! What a part of a response must be like.

use regex::Regex;
use serde_json::Value;
use setpiece_common::json::plain;
use setpiece_common::text::{suggest, tokens};

use setpiece_checks::scope::{self, Scope, TokenError};

const NAMES: [&str; 9] = [
    "equals",
    "not",
    "contains",
    "matches",
    "exists",
    "type",
    "length",
    "greaterThan",
    "lessThan",
];
const TYPES: [&str; 7] = [
    "string", "number", "integer", "boolean", "array", "object", "null",
];

pub enum Condition {
    Equals(Value),
    Not(Value),
    Contains(Value),
    Matches(Regex),
    Exists(bool),
    Type(&'static str),
    Length(Value),
    GreaterThan(Value),
    LessThan(Value),
}

#[derive(Debug, thiserror::Error)]
pub enum ConditionError {
    #[error("`{name}` takes {wanted}")]
    Operand { name: String, wanted: String },
    #[error(
        "unknown condition `{name}` (to compare with an object, put it under `equals`){suggestion}"
    )]
    Unknown { name: String, suggestion: String },
}

/// How a value from the response is compared with one from the contract.
#[derive(Clone, Copy, PartialEq)]
pub enum Compare {
    AsJson,
    /// Headers and bodies are text, so there `5` equals `"5"`.
    AsText,
}

impl Condition {
    /// A map lists conditions, and anything else is a value to equal.
    pub fn read(written: &Value) -> Result<Vec<Self>, ConditionError> {
        match written {
            Value::Object(conditions) if !conditions.is_empty() => conditions
                .iter()
                .map(|(name, operand)| Self::named(name, operand))
                .collect(),
            value => Ok(vec![Self::Equals(value.clone())]),
        }
    }

    fn named(name: &str, operand: &Value) -> Result<Self, ConditionError> {
        let needs = |wanted: &str| ConditionError::Operand {
            name: name.into(),
            wanted: wanted.into(),
        };
        let is_token = operand.as_str().and_then(scope::whole_token).is_some();
        let number = || {
            if operand.is_number() || is_token {
                Ok(operand.clone())
            } else {
                Err(needs("a number"))
            }
        };
        match name {
            "equals" => Ok(Self::Equals(operand.clone())),
            "not" => Ok(Self::Not(operand.clone())),
            "contains" => Ok(Self::Contains(operand.clone())),
            "matches" => {
                let pattern = match operand.as_str() {
                    Some(pattern) if tokens(pattern).next().is_none() => pattern,
                    _ => return Err(needs("a regular expression with no token in it")),
                };
                Regex::new(pattern).map(Self::Matches).map_err(|error| {
                    // The lines before the last only draw the pattern again.
                    let message = error.to_string();
                    let reason = message.lines().last().unwrap_or_default();
                    needs(&format!("a regular expression ({reason})"))
                })
            }
            "exists" => match operand.as_bool() {
                Some(exists) => Ok(Self::Exists(exists)),
                None => Err(needs("true or false")),
            },
            "type" => {
                let wanted = plain(operand).to_ascii_lowercase();
                match TYPES.iter().find(|known| **known == wanted) {
                    Some(known) => Ok(Self::Type(known)),
                    None => Err(needs(&TYPES.join(", "))),
                }
            }
            "length" => Ok(Self::Length(number()?)),
            "greaterThan" => Ok(Self::GreaterThan(number()?)),
            "lessThan" => Ok(Self::LessThan(number()?)),
            _ => Err(ConditionError::Unknown {
                name: name.into(),
                suggestion: suggest(name, NAMES),
            }),
        }
    }

    /// Gives `None` if `actual` meets the condition, or else words for what was expected.
    pub fn unmet(
        &self,
        actual: Option<&Value>,
        compare: Compare,
        scope: &Scope,
    ) -> Result<Option<String>, TokenError> {
        let fill = |operand| -> Result<Value, TokenError> {
            let value = scope.fill_value(operand)?;
            Ok(match compare {
                Compare::AsJson => value,
                Compare::AsText => plain(&value).into(),
            })
        };
        let number = match actual {
            Some(Value::String(text)) if compare == Compare::AsText => text.trim().parse().ok(),
            other => other.and_then(Value::as_f64),
        };
        let (is_met, expected) = match self {
            Self::Equals(value) => {
                let value = fill(value)?;
                let is_met = actual.is_some_and(|actual| same(actual, &value));
                (is_met, value.to_string())
            }
            Self::Not(value) => {
                let value = fill(value)?;
                let is_met = actual.is_some_and(|actual| !same(actual, &value));
                (is_met, format!("a value other than {value}"))
            }
            Self::Contains(part) => {
                let part = fill(part)?;
                let is_met = actual.is_some_and(|actual| contains(actual, &part));
                (is_met, format!("something that contains {part}"))
            }
            Self::Matches(pattern) => {
                let is_met = actual.is_some_and(|actual| pattern.is_match(&plain(actual)));
                (is_met, format!("a match of /{pattern}/"))
            }
            Self::Exists(true) => (actual.is_some(), "a value".into()),
            Self::Exists(false) => (actual.is_none(), "nothing".into()),
            Self::Type(name) => {
                let is_met = actual.is_some_and(|actual| has_type(actual, name));
                (is_met, format!("the type {name}"))
            }
            Self::Length(length) => {
                let length = scope.fill_value(length)?;
                let size = actual.and_then(size);
                let is_met = size.is_some_and(|size| same(&size.into(), &length));
                (is_met, format!("a length of {length}"))
            }
            Self::GreaterThan(bound) => {
                let bound = scope.fill_value(bound)?;
                let is_met = matches!((number, bound.as_f64()), (Some(a), Some(b)) if a > b);
                (is_met, format!("more than {bound}"))
            }
            Self::LessThan(bound) => {
                let bound = scope.fill_value(bound)?;
                let is_met = matches!((number, bound.as_f64()), (Some(a), Some(b)) if a < b);
                (is_met, format!("less than {bound}"))
            }
        };
        Ok(if is_met { None } else { Some(expected) })
    }
}

/// `1` and `1.0` are the same number. Two whole numbers are compared exactly, however large.
fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

/// Part of a text, an item of a list, or some of an object's fields.
fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::String(whole), part) => whole.contains(&plain(part)),
        (Value::Array(items), part) => items
            .iter()
            .any(|item| same(item, part) || (item.is_object() && contains(item, part))),
        (Value::Object(whole), Value::Object(part)) => part
            .iter()
            .all(|(key, value)| whole.get(key).is_some_and(|own| same(own, value))),
        _ => false,
    }
}

fn size(value: &Value) -> Option<usize> {
    match value {
        Value::Array(items) => Some(items.len()),
        Value::Object(entries) => Some(entries.len()),
        Value::String(text) => Some(text.chars().count()),
        _ => None,
    }
}

fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => {
            name == "number"
                || (name == "integer"
                    && number.as_f64().is_some_and(|number| number.fract() == 0.0))
        }
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_condition_passes_and_fails_when_it_should() {
        for (written, passes, fails) in [
            (json!(1), Some(json!(1.0)), Some(json!("1"))),
            (
                json!(9007199254740993_u64),
                Some(json!(9007199254740993_u64)),
                Some(json!(9007199254740992_u64)),
            ),
            (json!(null), Some(json!(null)), None),
            (
                json!({ "equals": { "a": 1, "b": 2 } }),
                Some(json!({ "b": 2, "a": 1 })),
                Some(json!({ "a": 1, "b": 2, "c": 3 })),
            ),
            (json!({ "not": 1 }), Some(json!(2)), None),
            (
                json!({ "contains": "ea" }),
                Some(json!("Teapot")),
                Some(json!(["Teapot"])),
            ),
            (
                json!({ "contains": { "a": 1 } }),
                Some(json!([{ "a": 1, "b": 2 }])),
                Some(json!([{ "a": 2 }])),
            ),
            (
                json!({ "matches": "^a+$" }),
                Some(json!("aa")),
                Some(json!("ab")),
            ),
            (json!({ "exists": false }), None, Some(json!(null))),
            (
                json!({ "type": "integer" }),
                Some(json!(2)),
                Some(json!(2.5)),
            ),
            (json!({ "length": 2 }), Some(json!("éé")), Some(json!([1]))),
            (
                json!({ "greaterThan": 1, "lessThan": 3 }),
                Some(json!(2)),
                Some(json!(3)),
            ),
        ] {
            let is_met = |actual: &Option<Value>| {
                Condition::read(&written).unwrap().iter().all(|it| {
                    it.unmet(actual.as_ref(), Compare::AsJson, &Scope::default()) == Ok(None)
                })
            };
            assert_eq!(
                (is_met(&passes), is_met(&fails)),
                (true, false),
                "{written}"
            );
        }
    }
}
