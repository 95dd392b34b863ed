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

/// Why a token could not be filled in.
pub type Result<T> = std::result::Result<T, String>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Place {
    Text,
    /// A path with its query, or a form.
    Url,
    /// JSON that is written out as text.
    Json,
    Xml,
}

#[derive(Debug, Default, Clone)]
pub struct Scope(pub Map<String, Value>);

/// The part of a token before its first dot, which names a variable.
pub fn root(token: &str) -> &str {
    token.split('.').next().unwrap_or_default()
}

/// The token, if `text` is nothing else.
pub fn whole_token(text: &str) -> Option<&str> {
    tokens(text)
        .next()
        .filter(|(range, _)| range.len() == text.len())
        .map(|(_, token)| token)
}

pub fn url_escaped(text: &str) -> String {
    utf8_percent_encode(text, UNRESERVED).to_string()
}

/// Visits each string in `value`, keys included.
pub fn each_string<'a>(value: &'a Value, visit: &mut impl FnMut(&'a str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter().for_each(|item| each_string(item, visit)),
        Value::Object(entries) => entries.iter().for_each(|(key, value)| {
            visit(key);
            each_string(value, visit);
        }),
        _ => {}
    }
}

impl Scope {
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.to_owned(), value.into());
    }

    /// Follows the dots in a token such as `refs.User.0.email`.
    pub fn get(&self, token: &str) -> Result<&Value> {
        let missing = |part: &str, known: Option<&Map<String, Value>>| {
            format!(
                "`{{{{{token}}}}}` has no value: there is no `{part}`{}",
                suggest(
                    part,
                    known.into_iter().flat_map(Map::keys).map(String::as_str)
                )
            )
        };
        let first = self
            .0
            .get(root(token))
            .ok_or_else(|| missing(root(token), Some(&self.0)))?;
        token.split('.').skip(1).try_fold(first, |value, part| {
            value
                .get(part)
                .or_else(|| value.get(part.parse::<usize>().ok()?))
                .ok_or_else(|| missing(part, value.as_object()))
        })
    }

    pub fn fill(&self, template: &str, place: Place) -> Result<String> {
        let (mut out, mut done, mut json) = (
            String::with_capacity(template.len()),
            0,
            JsonState::default(),
        );
        for (range, token) in tokens(template) {
            let (before, value) = (&template[done..range.start], self.get(token)?);
            json.pass(before);
            out.push_str(before);
            out.push_str(&match place {
                Place::Text => plain(value),
                Place::Url => url_escaped(&plain(value)),
                Place::Json if json.is_in_string => unquoted(&json::text(&plain(value))).to_owned(),
                Place::Json => value.to_string(),
                Place::Xml => plain(value)
                    .chars()
                    .map(|c| {
                        if "&<>\"'".contains(c) {
                            format!("&#{};", c as u32)
                        } else {
                            c.into()
                        }
                    })
                    .collect(),
            });
            done = range.end;
        }
        Ok(out + &template[done..])
    }

    /// A string that is exactly one token takes the value's type.
    pub fn fill_value(&self, template: &Value) -> Result<Value> {
        Ok(match template {
            Value::String(text) => match whole_token(text) {
                Some(token) => self.get(token)?.clone(),
                None => self.fill(text, Place::Text)?.into(),
            },
            Value::Array(items) => items
                .iter()
                .map(|item| self.fill_value(item))
                .collect::<Result<_>>()?,
            Value::Object(entries) => Value::Object(
                entries
                    .iter()
                    .map(|(key, value)| Ok((self.fill(key, Place::Text)?, self.fill_value(value)?)))
                    .collect::<Result<_>>()?,
            ),
            other => other.clone(),
        })
    }
}

#[derive(Default)]
struct JsonState {
    is_in_string: bool,
    is_escaped: bool,
}

impl JsonState {
    fn pass(&mut self, text: &str) {
        for byte in text.bytes() {
            self.is_in_string ^= byte == b'"' && !self.is_escaped;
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
                .ends_with("did you mean `User`?")
        );
    }
}
