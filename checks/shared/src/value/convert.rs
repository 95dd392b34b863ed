//! To and from `serde_json::Value`, which the libraries work on.

use serde_json::Value;

use super::json::Json;
use super::number::Number;

/// What becomes of a number that `serde_json` cannot hold.
#[derive(Debug, Clone, Copy)]
pub enum Rounding {
    /// It is the nearest number, for a library that has to see a number.
    Nearest,
    /// It is a string of its digits, for a reader who has to see each of them.
    KeepDigits,
}

impl Json {
    pub fn to_value(&self, rounding: Rounding) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Number(number) => match rounding {
                Rounding::Nearest => nearest(number),
                Rounding::KeepDigits => exact(number).unwrap_or_else(|| number.as_str().into()),
            },
            Self::String(text) => text.as_str().into(),
            Self::Array(items) => items.iter().map(|item| item.to_value(rounding)).collect(),
            Self::Object(fields) => fields
                .iter()
                .map(|(name, value)| (name.clone(), value.to_value(rounding)))
                .collect(),
        }
    }
}

/// It uses the same parser as a JSONPath does for its own numbers, so that the same digits are equal.
fn nearest(number: &Number) -> Value {
    match number.as_str().parse() {
        Ok(number) => Value::Number(number),
        Err(_) if number.as_str().starts_with('-') => f64::MIN.into(),
        Err(_) => f64::MAX.into(),
    }
}

fn exact(number: &Number) -> Option<Value> {
    let text = number.as_str();
    if let Ok(whole) = text.parse::<i128>() {
        return serde_json::Number::from_i128(whole).map(Value::Number);
    }
    let value = Value::from(text.parse::<f64>().ok()?);
    let printed = Number::parse(&value.to_string())?;
    (printed == *number).then_some(value)
}

impl From<&Value> for Json {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::Number(number) => Self::Number(Number::from_json(number.to_string())),
            Value::String(text) => Self::String(text.clone()),
            Value::Array(items) => Self::Array(items.iter().map(Self::from).collect()),
            Value::Object(fields) => Self::Object(
                fields
                    .iter()
                    .map(|(name, value)| (name.clone(), value.into()))
                    .collect(),
            ),
        }
    }
}
