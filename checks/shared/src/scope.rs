//! `{{token}}` substitution. A value is escaped for where it lands, so that it stays a value.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};
use setpiece_common::json;
use setpiece_common::text::{suggest, tokens, unquoted};

use crate::value::{Json, Object, Rounding};

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// The name under which a scope has the reason for each alias that `records` lacks.
pub const UNCERTAIN_RECORDS: &str = "uncertainRecords";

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
pub struct Scope(pub Object);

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

/// The item that a part such as `orders[0]` names.
fn item_of<'a>(value: &'a Json, part: &str) -> Option<&'a Json> {
    let (name, index) = part.strip_suffix(']')?.split_once('[')?;
    value.get(name)?.child(index)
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

impl Scope {
    pub fn set(&mut self, name: &str, value: impl Into<Json>) {
        self.0.insert(name.to_owned(), value.into());
    }

    /// Follows the dots in a token such as `refs.User.0.email` or `records.orders[0].id`.
    pub fn get(&self, token: &str) -> Result<&Json, TokenError> {
        let missing = |part: &str, known: Option<&Object>| {
            let names = known.into_iter().flat_map(Object::keys).map(String::as_str);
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
            let Some(child) = value.child(part).or_else(|| item_of(value, part)) else {
                let mut error = missing(part, value.as_object());
                let alias = part.split('[').next().unwrap_or_default();
                let reason = self.0.get(UNCERTAIN_RECORDS).and_then(|all| all.get(alias));
                if let Some(reason) = reason.filter(|_| root(token) == "records") {
                    error.suggestion = format!(" that is certain, since {}", reason.plain());
                }
                return Err(error);
            };
            value = child;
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
                Place::Text => value.plain(),
                Place::Url => url_escaped(&value.plain()),
                Place::Json if json.is_in_string => {
                    unquoted(&json::text(&value.plain())).to_owned()
                }
                Place::Json => value.to_string(),
                Place::Xml => xml_escaped(&value.plain()),
            };
            out.push_str(&escaped);
            done = range.end;
        }
        Ok(out + &template[done..])
    }

    /// A string that is exactly one token takes the value's type.
    pub fn fill_value(&self, template: &Json) -> Result<Json, TokenError> {
        Ok(match template {
            Json::String(text) => match whole_token(text) {
                Some(token) => self.get(token)?.clone(),
                None => self.fill(text, Place::Text)?.into(),
            },
            Json::Array(items) => {
                let mut filled = Vec::new();
                for item in items {
                    filled.push(self.fill_value(item)?);
                }
                Json::Array(filled)
            }
            Json::Object(entries) => {
                let mut filled = Object::new();
                for (key, value) in entries {
                    filled.insert(self.fill(key, Place::Text)?, self.fill_value(value)?);
                }
                Json::Object(filled)
            }
            other => other.clone(),
        })
    }

    /// The values as `serde_json` has them, with a number that it cannot hold as text.
    pub fn to_map(&self) -> Map<String, Value> {
        let mut map = Map::new();
        for (name, value) in &self.0 {
            map.insert(name.clone(), value.to_value(Rounding::KeepDigits));
        }
        map
    }
}

impl From<&Map<String, Value>> for Scope {
    fn from(map: &Map<String, Value>) -> Self {
        let mut scope = Self::default();
        for (name, value) in map {
            scope.set(name, value);
        }
        scope
    }
}

impl Serialize for Scope {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(&self.0)
    }
}

impl<'de> Deserialize<'de> for Scope {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Json::deserialize(deserializer)? {
            Json::Object(values) => Ok(Self(values)),
            _ => Err(serde::de::Error::custom("expected a map of values")),
        }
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
        scope.set("refs", &json!({ "User": [{ "age": 7 }] }));
        assert_eq!(
            scope
                .fill_value(&Json::from(&json!([
                    "{{refs.User.0.age}}",
                    "{{refs.User.0.age}}!"
                ])))
                .unwrap()
                .to_string(),
            r#"[7,"7!"]"#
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
