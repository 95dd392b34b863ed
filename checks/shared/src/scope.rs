//! `{{token}}` substitution. A value is escaped for where it lands, so that it stays a value.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};
use setpiece_common::json::{self, plain};
use setpiece_common::text::{suggest, tokens, unquoted};

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// A token whose value is not in the scope.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{{{{{token}}}}}` has no value: there is no `{part}`{suggestion}")]
pub struct TokenError {
    pub token: String,
    /// The first of the token's dotted parts that was not found.
    pub part: String,
    pub suggestion: String,
}

/// Where a value lands, which decides how it is escaped.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Place {
    Text,
    /// A path with its query, or a form.
    Url,
    /// JSON that is written out as text.
    Json,
    Xml,
}

/// The values that tokens stand for, by name.
#[derive(Debug, Default, Clone)]
pub struct Scope(pub Map<String, Value>);

/// The part of a token before its first dot, which names a variable.
pub fn root(token: &str) -> &str {
    token.split('.').next().unwrap_or_default()
}

/// The token, if `text` is nothing else.
pub fn whole_token(text: &str) -> Option<&str> {
    let (range, token) = tokens(text).next()?;
    if range.len() == text.len() {
        Some(token)
    } else {
        None
    }
}

pub fn url_escaped(text: &str) -> String {
    utf8_percent_encode(text, UNRESERVED).to_string()
}

fn xml_escaped(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if "&<>\"'".contains(c) {
            escaped += &format!("&#{};", c as u32);
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Visits each string in `value`, keys included.
pub fn each_string<'a>(value: &'a Value, visit: &mut impl FnMut(&'a str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => {
            for item in items {
                each_string(item, visit);
            }
        }
        Value::Object(entries) => {
            for (key, value) in entries {
                visit(key);
                each_string(value, visit);
            }
        }
        _ => {}
    }
}

impl Scope {
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.to_owned(), value.into());
    }

    /// Follows the dots in a token such as `refs.User.0.email`.
    pub fn get(&self, token: &str) -> Result<&Value, TokenError> {
        let missing = |part: &str, known: Option<&Map<String, Value>>| {
            let names = known.into_iter().flat_map(Map::keys).map(String::as_str);
            TokenError {
                token: token.into(),
                part: part.into(),
                suggestion: suggest(part, names),
            }
        };
        let Some(mut value) = self.0.get(root(token)) else {
            return Err(missing(root(token), Some(&self.0)));
        };
        for part in token.split('.').skip(1) {
            let inner = match (value, part.parse::<usize>()) {
                (Value::Array(items), Ok(index)) => items.get(index),
                _ => value.get(part),
            };
            value = inner.ok_or_else(|| missing(part, value.as_object()))?;
        }
        Ok(value)
    }

    /// Replaces each token with its value, escaped for `place`.
    pub fn fill(&self, template: &str, place: Place) -> Result<String, TokenError> {
        let mut out = String::with_capacity(template.len());
        let mut done = 0;
        let mut json = JsonState::default();
        for (range, token) in tokens(template) {
            let before = &template[done..range.start];
            json.advance(before);
            out.push_str(before);

            let value = self.get(token)?;
            let escaped = match place {
                Place::Text => plain(value),
                Place::Url => url_escaped(&plain(value)),
                Place::Json if json.is_in_string => unquoted(&json::text(&plain(value))).to_owned(),
                Place::Json => value.to_string(),
                Place::Xml => xml_escaped(&plain(value)),
            };
            out.push_str(&escaped);
            done = range.end;
        }
        Ok(out + &template[done..])
    }

    /// A string that is exactly one token takes the value's type.
    pub fn fill_value(&self, template: &Value) -> Result<Value, TokenError> {
        Ok(match template {
            Value::String(text) => match whole_token(text) {
                Some(token) => self.get(token)?.clone(),
                None => self.fill(text, Place::Text)?.into(),
            },
            Value::Array(items) => items
                .iter()
                .map(|item| self.fill_value(item))
                .collect::<Result<_, _>>()?,
            Value::Object(entries) => {
                let mut filled = Map::new();
                for (key, value) in entries {
                    filled.insert(self.fill(key, Place::Text)?, self.fill_value(value)?);
                }
                Value::Object(filled)
            }
            other => other.clone(),
        })
    }
}

/// Follows JSON text far enough to know whether a token stands inside a string.
#[derive(Default)]
struct JsonState {
    is_in_string: bool,
    is_escaped: bool,
}

impl JsonState {
    fn advance(&mut self, text: &str) {
        for byte in text.bytes() {
            if byte == b'"' && !self.is_escaped {
                self.is_in_string = !self.is_in_string;
            }
            self.is_escaped = byte == b'\\' && !self.is_escaped;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_value_stays_a_value(value in "(\\PC|[\"\\\\/?#&=\n]|\\{\\{v\\}\\})*") {
            let mut scope = Scope::default();
            scope.set("v", value.as_str());
            let body: Value = serde_json::from_str(&scope.fill(r#"{"in": "\"\\{{v}}", "out": {{v}}, "list":[{{ v }}]}"#, Place::Json).unwrap()).unwrap();
            prop_assert_eq!(body, json!({ "in": format!("\"\\{value}"), "out": value, "list": [value] }));

            let url: url::Url = scope.fill("http://a.test/x{{v}}/y?k={{v}}", Place::Url).unwrap().parse().unwrap();
            prop_assert_eq!(url.path_segments().unwrap().count(), 2);
            prop_assert_eq!(url.query_pairs().into_owned().collect::<Vec<_>>(), [("k".to_owned(), value)]);
        }
    }

    #[test]
    fn dots_lead_into_a_value_and_a_wrong_step_is_named() {
        let mut scope = Scope::default();
        scope.set("refs", json!({ "User": [{ "age": 7 }] }));
        assert_eq!(
            scope
                .fill_value(&json!(["{{refs.User.0.age}}", "{{refs.User.0.age}}!"]))
                .unwrap(),
            json!([7, "7!"])
        );
        assert!(
            scope
                .get("refs.user.0")
                .unwrap_err()
                .to_string()
                .ends_with("did you mean `User`?")
        );
    }
}
