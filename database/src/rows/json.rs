//! Turns a recipe's JSON into column values, and rows back into JSON.

use chrono::{DateTime, NaiveDateTime, SecondsFormat};
use serde_json::Value;

use crate::schema::Kind;
use crate::sql::{Cell, Engine};

/// JavaScript would round a whole number above this.
const LARGEST_EXACT: u128 = (1 << 53) - 1;

/// The value to store for what a recipe says. The database judges whether it fits.
pub fn from_json(engine: Engine, kind: &Kind, value: &Value) -> Cell {
    match (kind, value) {
        (_, Value::Null) => Cell::Null,
        // A string that holds an object or a list is taken as that document.
        (Kind::Json, Value::String(text)) => match serde_json::from_str(text) {
            Ok(Value::Object(_) | Value::Array(_)) => Cell::text(text),
            _ => Cell::Text(value.to_string()),
        },
        (Kind::Array(element), Value::Array(items)) => Cell::Text(array_literal(element, items)),
        (Kind::Json, _) | (_, Value::Array(_) | Value::Object(_)) => Cell::Text(value.to_string()),
        (Kind::Text { .. } | Kind::Enum(_), Value::Bool(_) | Value::Number(_)) => {
            Cell::Text(value.to_string())
        }
        (_, Value::Bool(is_true)) => Cell::number(u8::from(*is_true)),
        (_, Value::Number(number)) => Cell::number(number),
        (_, Value::String(text)) => from_text(engine, kind, text),
    }
}

fn from_text(engine: Engine, kind: &Kind, text: &str) -> Cell {
    let time = || DateTime::parse_from_rfc3339(text).map(|time| time.naive_utc());
    match kind {
        Kind::Bytes { .. } => {
            let decoded = text
                .strip_prefix("\\x")
                .and_then(|digits| hex::decode(digits).ok());
            Cell::Bytes(decoded.unwrap_or_else(|| text.into()))
        }
        Kind::Integer { .. } => text
            .parse::<i128>()
            .map_or_else(|_| Cell::text(text), Cell::number),
        // MySQL refuses RFC 3339, and SQLite would sort it wrongly among its own times.
        Kind::Timestamp => match time() {
            Ok(time) if engine == Engine::Postgres => Cell::Text(format!("{time}+00")),
            Ok(time) => Cell::Text(time.to_string()),
            Err(_) => Cell::text(text),
        },
        Kind::Date if engine == Engine::MySql => {
            Cell::Text(time().map_or(text.into(), |time| time.date().to_string()))
        }
        _ => Cell::text(text),
    }
}

fn array_literal(element: &Kind, items: &[Value]) -> String {
    let mut parts = Vec::new();
    for item in items {
        parts.push(match item {
            Value::Null => "NULL".to_owned(),
            Value::Array(inner) if *element != Kind::Json => array_literal(element, inner),
            _ => {
                let text = from_json(Engine::Postgres, element, item).to_string();
                format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
            }
        });
    }
    format!("{{{}}}", parts.join(","))
}

/// What has no exact JSON form, such as a decimal, stays a string.
pub fn to_json(kind: &Kind, cell: &Cell) -> Value {
    let text = match cell {
        Cell::Null => return Value::Null,
        Cell::Bytes(_) => return cell.to_string().into(),
        Cell::Number(text) | Cell::Text(text) => text.as_str(),
    };
    let typed = match kind {
        Kind::Boolean if matches!(text, "t" | "f" | "1" | "0") => Some(cell.is_true().into()),
        Kind::Boolean | Kind::Integer { .. } => {
            let exact = cell
                .as_integer()
                .filter(|number| number.unsigned_abs() <= LARGEST_EXACT);
            exact.map(|number| (number as i64).into())
        }
        Kind::Float => text
            .parse()
            .ok()
            .and_then(serde_json::Number::from_f64)
            .map(Value::Number),
        Kind::Json => serde_json::from_str(text).ok(),
        Kind::Timestamp => {
            let time =
                NaiveDateTime::parse_from_str(text.trim_end_matches("+00"), "%Y-%m-%d %H:%M:%S%.f");
            time.ok().map(|time| {
                time.and_utc()
                    .to_rfc3339_opts(SecondsFormat::AutoSi, true)
                    .into()
            })
        }
        Kind::Array(element) => text
            .strip_prefix('{')
            .and_then(|rest| read_array(element, &mut rest.chars())),
        _ => None,
    };
    typed.unwrap_or_else(|| text.into())
}

/// Reads PostgreSQL's form of an array, from after its opening brace.
fn read_array(element: &Kind, characters: &mut std::str::Chars<'_>) -> Option<Value> {
    let mut items = Vec::new();
    let mut bare = String::new();
    loop {
        match characters.next()? {
            '{' => items.push(read_array(element, characters)?),
            '"' => items.push(to_json(element, &Cell::Text(read_quoted(characters)?))),
            end @ (',' | '}') => {
                match std::mem::take(&mut bare).as_str() {
                    "" => {}
                    "NULL" => items.push(Value::Null),
                    text => items.push(to_json(element, &Cell::text(text))),
                }
                if end == '}' {
                    return Some(Value::Array(items));
                }
            }
            other => bare.push(other),
        }
    }
}

fn read_quoted(characters: &mut std::str::Chars<'_>) -> Option<String> {
    let mut text = String::new();
    loop {
        match characters.next()? {
            '"' => return Some(text),
            '\\' => text.push(characters.next()?),
            other => text.push(other),
        }
    }
}
