//! Takes credentials out of what is shown to anyone but the caller who asked for the instance.

use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};
use regex::Regex;
use serde_json::Value;

use crate::json;

pub const MASK: &str = "[redacted]";

/// Shorter values would mask ordinary words.
const SHORTEST: usize = 4;

/// Masks values by their key, and then wherever else the same text turns up.
#[derive(Default, Clone)]
pub struct Redactor {
    /// Each spelling that is looked for, with its secret's number.
    spellings: foldhash::HashMap<String, usize>,
    /// The number of each secret, counted from 1 in the order in which they were met.
    numbers: foldhash::HashMap<String, usize>,
    has_handles: bool,
    /// Built on first use, and again after something new has been learnt.
    finder: OnceLock<Option<Finder>>,
}

/// Searches for all known spellings at once.
#[derive(Clone)]
struct Finder {
    spellings: AhoCorasick,
    /// What replaces each spelling, in the same order.
    masks: Vec<String>,
}

/// Where in a document a value is.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    Ordinary,
    /// Somewhere below a key such as `password` or `auth`.
    UnderSensitiveKey,
}

impl Redactor {
    /// Each secret gets a mask of its own, such as `{{secret.1}}`, so that it can be used without being seen.
    pub fn with_handles() -> Self {
        Self {
            has_handles: true,
            ..Self::default()
        }
    }

    /// The secrets by their numbers.
    pub fn revealed(&self) -> Value {
        self.numbers
            .iter()
            .map(|(secret, number)| (number.to_string(), secret.as_str()))
            .collect()
    }

    fn number_of(&mut self, secret: &str) -> usize {
        if let Some(number) = self.numbers.get(secret) {
            return *number;
        }
        let number = self.numbers.len() + 1;
        self.numbers.insert(secret.to_owned(), number);
        self.finder.take();
        number
    }

    fn mask(&self, number: usize) -> String {
        if self.has_handles {
            format!("{{{{secret.{number}}}}}")
        } else {
            MASK.into()
        }
    }

    /// What stands in the place of this secret.
    pub fn hide(&mut self, secret: &str) -> String {
        let number = self.number_of(secret);
        self.mask(number)
    }

    /// Learns the credentials in a request or a reply.
    pub fn learn(&mut self, document: &[u8]) {
        if let Ok(mut document) = json::lenient(&String::from_utf8_lossy(document)) {
            self.mask_keys(&mut document, Position::Ordinary);
        }
    }

    /// Learns that this text is a secret.
    pub fn learn_text(&mut self, text: &str) {
        self.learn_spellings(text);
        // `Bearer x` also gives away `x`.
        if let Some((_, token)) = text.split_once(' ') {
            self.learn_spellings(token);
        }
    }

    /// A secret is looked for as it is, and as it is written in JSON and in a URL.
    fn learn_spellings(&mut self, secret: &str) {
        if secret.len() < SHORTEST {
            return;
        }
        let in_form: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        let in_path = in_form.replace('+', "%20");
        let in_json = crate::text::unquoted(&json::text(&secret)).to_owned();
        let number = self.number_of(secret);
        for spelling in [secret.to_owned(), in_json, in_path, in_form] {
            let previous = self.spellings.insert(spelling, number);
            if previous != Some(number) {
                self.finder.take();
            }
        }
    }

    /// Masks the values under sensitive keys, and all known secrets wherever they are.
    pub fn json(&mut self, mut document: Value) -> Value {
        self.mask_keys(&mut document, Position::Ordinary);
        self.known_in(document)
    }

    /// Masks only what has been learnt, whatever the keys are.
    pub fn known_in(&self, document: Value) -> Value {
        // A map may be keyed by tokens. A short password is left alone there, since it may be `password`.
        let key = |key: String| {
            if key.len() > 12 && self.spellings.contains_key(&key) {
                self.text(&key)
            } else {
                key
            }
        };
        match document {
            Value::Object(entries) => entries
                .into_iter()
                .map(|(name, value)| (key(name), self.known_in(value)))
                .collect(),
            Value::Array(items) => items.into_iter().map(|item| self.known_in(item)).collect(),
            Value::String(text) => self.text(&text).into(),
            Value::Number(number) if self.spellings.contains_key(&number.to_string()) => {
                self.text(&number.to_string()).into()
            }
            other => other,
        }
    }

    /// Masks the known secrets in a text, and whatever else in it looks like one.
    pub fn text(&self, text: &str) -> String {
        // Pydantic quotes a refused record cut short, so that no whole secret is there to be found.
        static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
            json::regex(
                r#"(input_value=).*(, input_type=)|(?i-u:((?:password|secret|token)\\?["']?\s*[:=]\s*\\?["']))[^"'\\]+|eyJ[A-Za-z0-9_.-]{16,}"#,
            )
        });
        // If the secrets cannot be searched for, none of the text is safe to show.
        let Some(finder) = self.finder.get_or_init(|| self.build_finder()) else {
            return MASK.to_owned();
        };
        let text = finder.spellings.replace_all(text, &finder.masks);
        // The pattern's groups are the text around a secret, which is kept.
        let replacement = format!("${{1}}${{3}}{MASK}${{2}}");
        QUOTED.replace_all(&text, replacement).into_owned()
    }

    fn build_finder(&self) -> Option<Finder> {
        let mut spellings = Vec::new();
        let mut masks = Vec::new();
        for (spelling, number) in &self.spellings {
            spellings.push(spelling.clone());
            masks.push(self.mask(*number));
        }
        // A handle stands for itself, so that a password such as `secret` is not found inside one.
        if self.has_handles {
            for number in self.numbers.values() {
                spellings.push(self.mask(*number));
                masks.push(self.mask(*number));
            }
        }
        let spellings = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(spellings)
            .ok()?;
        Some(Finder { spellings, masks })
    }

    fn mask_keys(&mut self, value: &mut Value, position: Position) {
        let is_secret = position == Position::UnderSensitiveKey;
        match value {
            Value::Object(entries) => {
                for (key, value) in entries {
                    self.mask_entry(key, value, position);
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.mask_keys(item, position);
                }
            }
            Value::String(text) if is_secret => {
                self.learn_text(text);
                *text = self.hide(text);
            }
            // A number is not looked for elsewhere, where it is likely to mean something else.
            Value::Number(number) if is_secret => *value = self.hide(&number.to_string()).into(),
            _ => {}
        }
    }

    fn mask_entry(&mut self, key: &str, value: &mut Value, mut position: Position) {
        if position == Position::Ordinary && is_sensitive(key) && !is_list_of_records(key, value) {
            position = Position::UnderSensitiveKey;
        }
        let is_kept =
            position == Position::UnderSensitiveKey && is_attribute(key) && !value.is_object();
        if !is_kept {
            self.mask_keys(value, position);
        }
    }
}

/// A list of objects under a name such as `Session` holds a model's records. Those are not secret
/// as a whole, and are judged by their own keys.
fn is_list_of_records(key: &str, value: &Value) -> bool {
    let is_login = key.to_lowercase() == "cookies" || key == "auth" || key == "credentials";
    value.get(0).is_some_and(Value::is_object) && !is_login
}

/// Whether a key's name suggests that its value is a secret.
pub fn is_sensitive(key: &str) -> bool {
    let key = key.to_ascii_lowercase().replace(['_', '-'], "");
    let parts = [
        "password",
        "passwd",
        "passphrase",
        "passcode",
        "secret",
        "token",
        "credential",
        "cookie",
        "session",
        "authorization",
        "jwt",
    ];
    matches!(
        key.as_str(),
        "auth" | "pass" | "pw" | "pwd" | "pin" | "otp" | "totp"
    ) || key.ends_with("key")
        || key.ends_with("hash")
        || parts.iter().any(|part| key.contains(part))
}

/// Inside credentials, what says whose they are or where they apply. People need these to find rows.
pub fn is_attribute(key: &str) -> bool {
    [
        "name", "email", "username", "domain", "path", "sameSite", "_ref",
    ]
    .contains(&key)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn credentials_are_masked_by_key_and_wherever_they_are_repeated() {
        let reply = json!({
            "auth": {"cookies": [{"name": "sid", "value": "cookie-1"}], "headers": {"X-Login": "Bearer head-1"}},
            "refs": {"Session": [{"id": "head-1", "user": "u1"}], "User": [{"id": "u1", "api_key": 12345, "note": "has cookie-1"}]},
            "refsToken": "token-1",
        });
        let masked = json!({
            "auth": {"cookies": [{"name": "sid", "value": MASK}], "headers": {"X-Login": MASK}},
            "refs": {"Session": [{"id": MASK, "user": "u1"}], "User": [{"id": "u1", "api_key": MASK, "note": format!("has {MASK}")}]},
            "refsToken": MASK,
        });
        assert_eq!(Redactor::default().json(reply), masked);
    }

    #[test]
    fn a_handle_stays_the_same_and_leads_back_to_its_secret() {
        let mut redactor = Redactor::with_handles();
        let first =
            redactor.json(json!({ "password": "secret", "pin": 42, "csrfToken": "abcdefghijklm" }));
        assert_eq!(
            first,
            json!({ "password": "{{secret.1}}", "pin": "{{secret.2}}", "csrfToken": "{{secret.3}}" })
        );
        let again = redactor.json(json!({ "abcdefghijklm": "is abcdefghijklm, 42" }));
        assert_eq!(again, json!({ "{{secret.3}}": "is {{secret.3}}, 42" }));
        assert_eq!(
            redactor.revealed(),
            json!({ "1": "secret", "2": "42", "3": "abcdefghijklm" })
        );
    }

    #[test]
    fn an_error_that_quotes_its_input_gives_nothing_away() {
        let mut redactor = Redactor::default();
        redactor.learn(br#"{"create":{"User":[{"password":"correct horse"}]}}"#);
        assert_eq!(
            redactor.text("bad password correct horse"),
            "bad password [redacted]"
        );
        assert_eq!(
            redactor.text("[type=missing, input_value={'pa...ct hor'}, input_type=dict]"),
            "[type=missing, input_value=[redacted], input_type=dict]"
        );
        assert_eq!(
            redactor.text(r#"{"refsToken":"cut-off-he"#),
            r#"{"refsToken":"[redacted]"#
        );
    }
}
