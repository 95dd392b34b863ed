//! What a part of a response must be like.

use regex::Regex;
use serde_json::Value;
use setpiece_common::json::plain;
use setpiece_common::text::{suggest, tokens};

use setpiece_checks::scope::{self, Scope};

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

impl Condition {
    /// A map lists conditions, and anything else is a value to equal.
    pub fn read(written: &Value) -> Result<Vec<Self>, String> {
        match written {
            Value::Object(conditions) if !conditions.is_empty() => conditions
                .iter()
                .map(|(name, operand)| Self::named(name, operand))
                .collect(),
            value => Ok(vec![Self::Equals(value.clone())]),
        }
    }

    fn named(name: &str, operand: &Value) -> Result<Self, String> {
        let needs = |what: &str| format!("`{name}` takes {what}");
        let number = || {
            Some(operand.clone())
                .filter(|it| it.is_number() || it.as_str().and_then(scope::whole_token).is_some())
                .ok_or_else(|| needs("a number"))
        };
        Ok(match name {
            "equals" => Self::Equals(operand.clone()),
            "not" => Self::Not(operand.clone()),
            "contains" => Self::Contains(operand.clone()),
            "matches" => {
                let pattern = operand
                    .as_str()
                    .filter(|pattern| tokens(pattern).next().is_none())
                    .ok_or_else(|| needs("a regular expression with no token in it"))?;
                Self::Matches(Regex::new(pattern).map_err(|error| {
                    needs(&format!(
                        "a regular expression ({})",
                        error.to_string().lines().last().unwrap_or_default()
                    ))
                })?)
            }
            "exists" => Self::Exists(operand.as_bool().ok_or_else(|| needs("true or false"))?),
            "type" => Self::Type(
                TYPES
                    .iter()
                    .find(|known| plain(operand).eq_ignore_ascii_case(known))
                    .ok_or_else(|| needs(&TYPES.join(", ")))?,
            ),
            "length" => Self::Length(number()?),
            "greaterThan" => Self::GreaterThan(number()?),
            "lessThan" => Self::LessThan(number()?),
            _ => {
                return Err(format!(
                    "unknown condition `{name}` (to compare with an object, put it under `equals`){}",
                    suggest(name, NAMES)
                ));
            }
        })
    }

    /// What was expected, if `actual` is not that. Headers and bodies are text, so with `as_text`,
    /// `5` equals `"5"`.
    pub fn unmet(
        &self,
        actual: Option<&Value>,
        as_text: bool,
        scope: &Scope,
    ) -> scope::Result<Option<String>> {
        let filled = |operand| {
            scope
                .fill_value(operand)
                .map(|value| if as_text { plain(&value).into() } else { value })
        };
        let compare = |bound, words: &str, holds: fn(f64, f64) -> bool| {
            let bound = scope.fill_value(bound)?;
            let number = actual.and_then(|actual| {
                actual
                    .as_f64()
                    .or_else(|| actual.as_str().filter(|_| as_text)?.trim().parse().ok())
            });
            Ok::<_, String>((
                number
                    .zip(bound.as_f64())
                    .is_some_and(|(number, bound)| holds(number, bound)),
                format!("{words} {bound}"),
            ))
        };
        let (is_met, expected) = match self {
            Self::Equals(value) => filled(value).map(|value| {
                (
                    actual.is_some_and(|actual| same(actual, &value)),
                    value.to_string(),
                )
            })?,
            Self::Not(value) => filled(value).map(|value| {
                (
                    actual.is_some_and(|actual| !same(actual, &value)),
                    format!("a value other than {value}"),
                )
            })?,
            Self::Contains(part) => filled(part).map(|part| {
                (
                    actual.is_some_and(|actual| contains(actual, &part)),
                    format!("something that contains {part}"),
                )
            })?,
            Self::Matches(pattern) => (
                actual.is_some_and(|actual| pattern.is_match(&plain(actual))),
                format!("a match of /{pattern}/"),
            ),
            Self::Exists(exists) => (
                actual.is_some() == *exists,
                if *exists { "a value" } else { "nothing" }.into(),
            ),
            Self::Type(name) => (
                actual.is_some_and(|actual| has_type(actual, name)),
                format!("the type {name}"),
            ),
            Self::Length(length) => scope.fill_value(length).map(|length| {
                (
                    actual
                        .and_then(size)
                        .is_some_and(|size| same(&size.into(), &length)),
                    format!("a length of {length}"),
                )
            })?,
            Self::GreaterThan(bound) => {
                compare(bound, "more than", |number, bound| number > bound)?
            }
            Self::LessThan(bound) => compare(bound, "less than", |number, bound| number < bound)?,
        };
        Ok((!is_met).then_some(expected))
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
    value
        .as_array()
        .map(Vec::len)
        .or(value.as_object().map(|object| object.len()))
        .or(value.as_str().map(|text| text.chars().count()))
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
                Condition::read(&written)
                    .unwrap()
                    .iter()
                    .all(|it| it.unmet(actual.as_ref(), false, &Scope::default()) == Ok(None))
            };
            assert_eq!(
                (is_met(&passes), is_met(&fails)),
                (true, false),
                "{written}"
            );
        }
    }
}
