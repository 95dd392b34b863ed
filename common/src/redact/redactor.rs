//! Learning secrets, and masking them.

use serde_json::Value;

use super::escapes::escaped_spellings;
use super::patterns::{
    MASK, looks_generated, mask_look_alikes, secrets_in_parameters, secrets_in_urls,
};
use super::position::Position;
use super::spellings::{SHORTEST, Spellings};
use crate::{body, json};

/// Masks values by their key, and then wherever else the same text turns up.
#[derive(Default, Clone)]
pub struct Redactor {
    spellings: Spellings,
    /// The number of each secret, counted from 1 in the order in which they were met. It is `None`
    /// if all secrets get the same mask.
    handles: Option<foldhash::HashMap<String, usize>>,
}

impl Redactor {
    /// Each secret gets a mask of its own, such as `{{secret.1}}`, so that it can be used without being seen.
    pub fn with_handles() -> Self {
        Self {
            spellings: Spellings::default(),
            handles: Some(Default::default()),
        }
    }

    /// The secrets by the numbers of their handles.
    pub fn revealed(&self) -> Value {
        let mut secrets = serde_json::Map::new();
        for (secret, number) in self.handles.iter().flatten() {
            secrets.insert(number.to_string(), secret.as_str().into());
        }
        secrets.into()
    }

    fn number_of(&mut self, secret: &str) -> usize {
        let Some(handles) = &mut self.handles else {
            return 0;
        };
        if let Some(number) = handles.get(secret) {
            return *number;
        }
        let number = handles.len() + 1;
        handles.insert(secret.to_owned(), number);
        // A handle stands for itself, so that a password such as `secret` is not found inside one.
        self.spellings.insert(&self.mask(number), number);
        number
    }

    fn mask(&self, number: usize) -> String {
        if self.handles.is_some() {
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
        if let Ok(mut document) = json::lenient(&body::text(document)) {
            self.mask_by_position(&mut document, Position::Ordinary);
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

    /// Learns the sensitive parameters of a form, or of the links in a text, even of relative ones.
    pub fn learn_parameters(&mut self, text: &str) {
        for secret in secrets_in_parameters(text) {
            self.learn_spellings(&secret);
        }
    }

    /// A secret is looked for as it is, and as it is written in JSON, in a URL and in markup.
    fn learn_spellings(&mut self, secret: &str) {
        if secret.len() < SHORTEST {
            return;
        }
        let number = self.number_of(secret);
        self.spellings.insert(secret, number);

        for spelling in escaped_spellings(secret) {
            self.spellings.insert(&spelling, number);
        }
    }

    /// Masks the values under sensitive keys, and all known secrets wherever they are.
    pub fn json(&mut self, mut document: Value) -> Value {
        self.mask_by_position(&mut document, Position::Ordinary);
        self.known_in(document)
    }

    /// Masks only what has been learnt, whatever the keys are.
    pub fn known_in(&self, mut document: Value) -> Value {
        self.mask_known(&mut document);
        document
    }

    fn mask_known(&self, value: &mut Value) {
        match value {
            Value::Object(entries) => {
                for value in entries.values_mut() {
                    self.mask_known(value);
                }
                if entries.keys().any(|key| self.is_secret_key(key)) {
                    for (mut key, value) in std::mem::take(entries) {
                        if self.is_secret_key(&key) {
                            key = self.text(&key);
                        }
                        entries.insert(key, value);
                    }
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.mask_known(item);
                }
            }
            Value::String(text) => *text = self.text(text),
            Value::Number(number) => {
                let digits = number.to_string();
                if self.spellings.contains(&digits) {
                    *value = self.text(&digits).into();
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// A map may be keyed by tokens. A short password is left alone there, since it may be `password`.
    fn is_secret_key(&self, key: &str) -> bool {
        key.len() > 12 && self.spellings.contains(key)
    }

    /// Masks the known secrets in a text, and whatever else in it looks like one.
    pub fn text(&self, text: &str) -> String {
        let mut masked = String::new();
        let mut rest = text;
        while let Some(character) = rest.chars().next() {
            if let Some(found) = self.spellings.find_at_start(rest) {
                masked.push_str(&self.mask(found.number));
                rest = &rest[found.length..];
            } else {
                masked.push(character);
                rest = &rest[character.len_utf8()..];
            }
        }
        mask_look_alikes(&masked).into_owned()
    }

    fn mask_by_position(&mut self, value: &mut Value, position: Position) {
        match value {
            Value::Object(entries) => {
                for (key, value) in entries {
                    let inner = position.of_entry(key, value);
                    self.mask_by_position(value, inner);
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.mask_by_position(item, position);
                }
            }
            Value::String(text) => self.mask_string(text, position),
            // A number is not looked for elsewhere, where it is likely to mean something else.
            Value::Number(number) => {
                if !matches!(position, Position::Ordinary | Position::RecordField) {
                    *value = self.hide(&number.to_string()).into();
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn mask_string(&mut self, text: &mut String, position: Position) {
        let (is_masked_here, is_masked_everywhere) = match position {
            Position::Ordinary => (false, false),
            Position::RecordField => (looks_generated(text), false),
            Position::LoginDetail => (true, looks_generated(text)),
            Position::Secret | Position::Login | Position::ListOfSecrets => (true, true),
        };
        if is_masked_everywhere {
            self.learn_text(text);
        }
        for secret in secrets_in_urls(text) {
            self.learn_spellings(&secret);
        }
        if is_masked_here {
            *text = self.hide(text);
        }
    }
}
