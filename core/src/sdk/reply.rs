//! The reply to `up`, read so that nothing odd in it can cost the token.

use std::ops::Range;
use std::sync::LazyLock;

use bytes::Bytes;
use regex::Regex;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::clock::{Millis, SECOND};
use crate::{json, limits};

/// The parts are kept as the endpoint printed them, and never parsed further.
pub struct Reply {
    auth: Option<Box<RawValue>>,
    refs: Option<Box<RawValue>>,
    metadata: Option<Box<RawValue>>,
    /// A JSON string, with its quotes.
    token: Option<Box<str>>,
    pub lifetime: Option<Millis>,
    /// Whether it is a JSON object that reports no error.
    pub is_sound: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields<'a> {
    auth: Option<Box<RawValue>>,
    refs: Option<Box<RawValue>>,
    metadata: Option<Box<RawValue>>,
    #[serde(borrow)]
    refs_token: Option<&'a RawValue>,
    #[serde(borrow)]
    expires_in_seconds: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

impl Reply {
    pub fn parse(body: &Bytes) -> Self {
        let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(body);
        Self::from_json(&text)
            .or_else(|| Self::from_json(&json::without_non_finite(&text)))
            .unwrap_or_else(|| Self {
                auth: None,
                refs: None,
                metadata: None,
                token: find_token(&text).map(|token| text[token].into()),
                lifetime: None,
                is_sound: false,
            })
    }

    fn from_json(text: &str) -> Option<Self> {
        let fields: Fields = serde_json::from_str(text)
            .ok()
            .filter(|_| text.trim_start().starts_with('{'))?;
        let token = fields
            .refs_token
            .map(RawValue::get)
            .filter(|token| *token != "\"\"");
        let seconds = fields
            .expires_in_seconds
            .and_then(|seconds| seconds.get().trim_matches('"').parse::<f64>().ok());
        Some(Self {
            is_sound: token.is_some() || fields.error.is_none(),
            auth: fields.auth,
            refs: fields.refs,
            metadata: fields.metadata,
            token: token.map(Box::from),
            lifetime: seconds
                .filter(|seconds| *seconds > 0.0)
                .map(|seconds| (seconds.min(limits::TTL_SECONDS.into()) * SECOND as f64) as Millis),
        })
    }

    pub fn auth(&self) -> Option<&RawValue> {
        self.auth.as_deref()
    }

    pub fn refs(&self) -> Option<&RawValue> {
        self.refs.as_deref()
    }

    pub fn metadata(&self) -> Option<&RawValue> {
        self.metadata.as_deref()
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    pub fn size(&self) -> usize {
        [self.auth(), self.refs(), self.metadata()]
            .into_iter()
            .flatten()
            .map(RawValue::get)
            .chain(self.token.as_deref())
            .map(str::len)
            .sum()
    }

    pub fn down_request(&self, id: crate::InstanceId, with_refs: bool) -> String {
        let mut body = String::with_capacity(self.size() + 100);
        body.push_str(r#"{"action":"down""#);
        let refs = with_refs.then(|| self.refs().map_or("{}", RawValue::get));
        for (key, value) in [
            (r#","refs":"#, refs),
            (r#","refsToken":"#, self.token.as_deref()),
        ] {
            body.extend(value.into_iter().flat_map(|value| [key, value]));
        }
        super::end_request(body, id)
    }
}

/// For a reply that is cut off or otherwise not JSON. The SDKs print the token last, after any
/// record that has a field of the same name.
fn find_token(text: &str) -> Option<Range<usize>> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| json::regex(r#""refsToken"\s*:\s*("(?:[^"\\\x00-\x1f]|\\/)+")"#));
    TOKEN
        .captures_iter(text)
        .last()?
        .get(1)
        .map(|token| token.range())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn down(reply: impl Into<Vec<u8>>) -> String {
        Reply::parse(&reply.into().into()).down_request(uuid::Uuid::nil().into(), true)
    }

    #[test]
    fn odd_values_go_back_as_they_came() {
        for odd in [
            r#""\u0000""#,
            r#""\ud800""#,
            "123456789012345678901234567890",
            &format!("{}{}", "[".repeat(5_000), "]".repeat(5_000)),
        ] {
            assert!(
                down(format!(r#"{{"refs":{{"a":{odd}}},"refsToken":"t"}}"#))
                    .contains(&format!(r#""refs":{{"a":{odd}}},"refsToken":"t""#))
            );
        }
        assert!(
            down(r#"{"refs": {"a": -Infinity}, "refsToken": "t"}"#)
                .contains(r#""refs":{"a": null},"refsToken":"t""#)
        );
    }

    #[test]
    fn only_an_object_without_an_error_is_sound() {
        for (body, is_sound) in [
            ("{}", true),
            ("\u{feff}{\"auth\":null}", true),
            ("[1,2,3,4,5,6]", false),
            ("<html>", false),
            ("", false),
            (r#"{"error":"x"}"#, false),
        ] {
            assert_eq!(Reply::parse(&body.into()).is_sound, is_sound, "{body}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn no_garbage_around_the_token_costs_it(before: Vec<u8>, after: Vec<u8>) {
            let reply = [&before[..], br#"{"refsToken":"a.b-c_d""#, &after].concat();
            let kept = down(reply).contains(r#""refsToken":"a.b-c_d""#);
            prop_assert!(kept);
        }
    }
}
