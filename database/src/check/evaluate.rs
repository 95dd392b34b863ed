//! Works out an expression for one row, with SQL's rules for null.

use std::cmp::Ordering;
use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;
use regex::Regex;

use super::parse::Term;

/// True and false are the numbers 1 and 0, as on MySQL and SQLite.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Number(f64),
    Text(String),
    /// A value that is not null, and of which no more is known.
    Present,
    Unknown,
}

impl Value {
    /// A check refuses a row only if it is false. Null passes.
    pub fn is_false(&self) -> bool {
        self.truth() == Some(false)
    }

    fn truth(&self) -> Option<bool> {
        self.number().map(|number| number != 0.0)
    }

    fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(text) => text.parse().ok(),
            _ => None,
        }
    }
}

impl From<bool> for Value {
    fn from(is_true: bool) -> Self {
        Self::Number(u8::from(is_true).into())
    }
}

/// `row` has a value for each column.
pub fn evaluate(term: &Term, row: &[Value]) -> Value {
    match term {
        Term::Null => Value::Null,
        Term::Number(number) => Value::Number(*number),
        Term::Text(text) => Value::Text(text.clone()),
        Term::Column(column) => row[*column].clone(),
        Term::Unknown => Value::Unknown,
        Term::Call(name, arguments) => {
            let values: Vec<Value> = arguments.iter().map(|term| evaluate(term, row)).collect();
            apply(name, &values).unwrap_or(Value::Unknown)
        }
    }
}

fn apply(name: &str, values: &[Value]) -> Option<Value> {
    let nulls = values.iter().filter(|value| **value == Value::Null).count();
    let any = |truth| values.iter().any(|value| value.truth() == Some(truth));
    match name {
        "and" if any(false) => Some(false.into()),
        "or" if any(true) => Some(true.into()),
        _ if values.contains(&Value::Unknown) => None,
        "is null" => Some((nulls == 1).into()),
        "num_nulls" => Some(Value::Number(nulls as f64)),
        "num_nonnulls" => Some(Value::Number((values.len() - nulls) as f64)),
        "coalesce" | "ifnull" => values.iter().find(|value| **value != Value::Null).cloned(),
        _ if nulls > 0 => Some(Value::Null),
        _ if values.contains(&Value::Present) => None,
        _ => match values {
            [first, choices @ ..] if name == "in" => {
                let is_equal = |choice| compare(first, choice) == Some(Ordering::Equal);
                Some(choices.iter().any(is_equal).into())
            }
            [only] => unary(name, only),
            [left, right] => binary(name, left, right),
            _ => None,
        },
    }
}

fn unary(name: &str, value: &Value) -> Option<Value> {
    match (name, value) {
        ("not", _) => Some((!value.truth()?).into()),
        ("abs", _) => Some(Value::Number(value.number()?.abs())),
        ("length" | "char_length" | "character_length", Value::Text(text)) => {
            Some(Value::Number(text.chars().count() as f64))
        }
        ("octet_length", Value::Text(text)) => Some(Value::Number(text.len() as f64)),
        ("lower" | "lcase", Value::Text(text)) => Some(Value::Text(text.to_lowercase())),
        ("upper" | "ucase", Value::Text(text)) => Some(Value::Text(text.to_uppercase())),
        ("trim" | "btrim", Value::Text(text)) => Some(Value::Text(text.trim().to_owned())),
        ("cardinality", Value::Text(array)) if array == "{}" => Some(Value::Number(0.0)),
        ("jsonb_typeof" | "json_typeof", Value::Text(json)) => match json.as_str() {
            "{}" => Some(Value::Text("object".into())),
            "[]" => Some(Value::Text("array".into())),
            _ => None,
        },
        _ => None,
    }
}

fn binary(name: &str, left: &Value, right: &Value) -> Option<Value> {
    if let (Value::Text(text), Value::Text(pattern)) = (left, right)
        && let Some(pattern) = pattern_of(name, pattern)
    {
        return Some(is_match(pattern, text)?.into());
    }
    Some(match name {
        "and" => (left.truth()? && right.truth()?).into(),
        "or" => (left.truth()? || right.truth()?).into(),
        "xor" => (left.truth()? != right.truth()?).into(),
        "=" | "==" => compare(left, right)?.is_eq().into(),
        "<>" | "!=" => compare(left, right)?.is_ne().into(),
        "<" => compare(left, right)?.is_lt().into(),
        "<=" => compare(left, right)?.is_le().into(),
        ">" => compare(left, right)?.is_gt().into(),
        ">=" => compare(left, right)?.is_ge().into(),
        "+" => Value::Number(left.number()? + right.number()?),
        "-" => Value::Number(left.number()? - right.number()?),
        "*" => Value::Number(left.number()? * right.number()?),
        "%" | "mod" => Value::Number(left.number()? % right.number()?),
        _ => return None,
    })
}

/// `None` if the pattern uses something that only the database knows.
fn is_match(pattern: String, text: &str) -> Option<bool> {
    // Each row of a recipe meets the same few patterns, which are slow to compile.
    static COMPILED: LazyLock<Cache<String, Option<Arc<Regex>>>> =
        LazyLock::new(|| Cache::new(256));
    let compiled = COMPILED.get(&pattern).unwrap_or_else(|| {
        let compiled = Regex::new(&pattern).ok().map(Arc::new);
        COMPILED.insert(pattern, compiled.clone());
        compiled
    });
    Some(compiled?.is_match(text))
}

/// Dates and times are compared as text, which their ISO form allows.
fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Text(left), Value::Text(right)) => Some(
            left.trim_end_matches("+00")
                .cmp(right.trim_end_matches("+00")),
        ),
        _ => left.number()?.partial_cmp(&right.number()?),
    }
}

/// The regular expression that an operator such as `LIKE` tests for, if it is such an operator.
pub fn pattern_of(operator: &str, pattern: &str) -> Option<String> {
    let like = || {
        format!(
            "^{}$",
            regex::escape(pattern).replace('%', ".*").replace('_', ".")
        )
    };
    match operator {
        "~" | "regexp" | "rlike" | "regexp_like" => Some(pattern.to_owned()),
        "~*" => Some(format!("(?i){pattern}")),
        "~~" | "like" => Some(like()),
        "~~*" | "ilike" => Some(format!("(?i){}", like())),
        "glob" => {
            let pattern = pattern.replace('.', r"\.").replace('+', r"\+");
            Some(format!(
                "^{}$",
                pattern.replace('*', ".*").replace('?', ".")
            ))
        }
        _ => None,
    }
}
