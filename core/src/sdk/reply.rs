//! The reply to `up`, read so that nothing odd in it can cost the token.

use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use regex::Regex;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::recipe::RowOrder;
use crate::{json, limits};

/// An endpoint's reply to `up`. Its parts are kept as the endpoint printed them.
pub struct Reply {
    auth: Option<Box<RawValue>>,
    refs: Option<Box<RawValue>>,
    metadata: Option<Box<RawValue>>,
    /// A JSON string, with its quotes.
    token: Option<Box<str>>,
    /// How long the endpoint says that the credentials last.
    pub lifetime: Option<Duration>,
    /// Whether it is a JSON object that reports no error.
    pub is_sound: bool,
    /// In which order the SDK that it came from lists rows.
    pub row_order: RowOrder,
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
    #[serde(borrow)]
    sdk: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sdk<'a> {
    language: &'a str,
    orm: &'a str,
}

impl Sdk<'_> {
    fn row_order(&self) -> RowOrder {
        match (self.language, self.orm) {
            (_, "setpiece") => RowOrder::Written,
            ("python" | "typescript", _) => RowOrder::Creation,
            _ => RowOrder::Unknown,
        }
    }
}

impl Reply {
    /// Reads a reply. This never fails, so that the token is found even in broken JSON.
    pub fn parse(body: &Bytes) -> Self {
        let text = setpiece_common::body::text(body);
        if let Some(reply) = Self::from_json(&text) {
            return reply;
        }
        if let Some(reply) = Self::from_json(&json::without_non_finite(&text)) {
            return reply;
        }
        Self {
            auth: None,
            refs: None,
            metadata: None,
            token: find_token(&text).map(|token| text[token].into()),
            lifetime: None,
            is_sound: false,
            row_order: RowOrder::Unknown,
        }
    }

    /// Stands for the reply that never came, in a `down` that needs only the `testRunId`.
    pub fn none() -> Self {
        Self::parse(&Bytes::new())
    }

    fn from_json(text: &str) -> Option<Self> {
        if !text.trim_start().starts_with('{') {
            return None;
        }
        let fields: Fields = serde_json::from_str(text).ok()?;
        let token = fields
            .refs_token
            .map(RawValue::get)
            .filter(|token| *token != "\"\"");
        let seconds = fields
            .expires_in_seconds
            .and_then(|seconds| seconds.get().trim_matches('"').parse::<f64>().ok());
        let sdk = fields
            .sdk
            .and_then(|sdk| serde_json::from_str::<Sdk>(sdk.get()).ok());
        Some(Self {
            row_order: sdk.unwrap_or_default().row_order(),
            is_sound: token.is_some() || fields.error.is_none(),
            auth: fields.auth,
            refs: fields.refs,
            metadata: fields.metadata,
            token: token.map(Box::from),
            lifetime: seconds
                .filter(|seconds| *seconds > 0.0)
                .map(|seconds| seconds.min(limits::TTL_SECONDS.into()))
                .map(|seconds| Duration::from_millis((seconds * 1_000.0) as u64)),
        })
    }

    /// The login that tests use.
    pub fn auth(&self) -> Option<&RawValue> {
        self.auth.as_deref()
    }

    /// The records that were created.
    pub fn refs(&self) -> Option<&RawValue> {
        self.refs.as_deref()
    }

    /// Whatever else the endpoint returned for the caller.
    pub fn metadata(&self) -> Option<&RawValue> {
        self.metadata.as_deref()
    }

    /// Whether it holds the token that a `down` needs.
    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// About how many bytes of memory it takes.
    pub fn size(&self) -> usize {
        [self.auth(), self.refs(), self.metadata()]
            .into_iter()
            .flatten()
            .map(RawValue::get)
            .chain(self.token.as_deref())
            .map(str::len)
            .sum()
    }

    pub(super) fn token(&self) -> Option<&str> {
        self.token.as_deref()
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
    use crate::sdk::{DownForm, down_request};

    fn down(reply: impl Into<Vec<u8>>) -> String {
        let reply = Reply::parse(&reply.into().into());
        down_request(&reply, uuid::Uuid::nil().into(), DownForm::WithRefs)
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
        #![proptest_config(crate::test_support::seeded(256))]

        #[test]
        fn no_garbage_around_the_token_costs_it(before: Vec<u8>, after: Vec<u8>) {
            let reply = [&before[..], br#"{"refsToken":"a.b-c_d""#, &after].concat();
            let kept = down(reply).contains(r#""refsToken":"a.b-c_d""#);
            prop_assert!(kept);
        }
    }
}
