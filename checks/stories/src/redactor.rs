//! Hiding credentials from the model, and little else.
//!
//! A log can afford to mask all that is under a name such as `session`. A judge that cannot read
//! `checkout_session.status` gives a wrong verdict, so here the value has a say as well as its name.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use setpiece_common::json::{self, regex};
use setpiece_common::redact::{Redactor, is_attribute, is_sensitive};
use setpiece_common::text::tokens;

use crate::catalog::Catalog;
use crate::story::Story;
use setpiece_checks::http::{Actor, cookie_pairs};
use setpiece_checks::scope::Scope;

/// In running text, a shorter value is more likely to be a part of a sentence.
const SHORTEST_IN_TEXT: usize = 6;

/// Replaces each credential with a handle, which the model can use in a request and never read.
#[derive(Clone)]
pub struct ModelRedactor(Redactor);

/// Which values a name makes secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Secrecy {
    None,
    /// Those that are long and unbroken, as under `key` or `session`.
    Tokens,
    /// All but plain words: `token: expired` is no credential.
    Codes,
    /// As under `password`.
    All,
}

impl Secrecy {
    fn of(name: &str) -> Self {
        static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"(?i)(pass(word|wd|phrase|code)[-_]?(confirm\w*)?|(^|[-_])(pass|pwd?|pin|t?otp))$",
            )
        });
        static CODE: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"(?i)(secret|token|credential|authorization|^auth|cookie|jwt|(api|access|private|secret|signing)[-_]?key)s?$",
            )
        });
        if PASSWORD.is_match(name) {
            Self::All
        } else if CODE.is_match(name) {
            Self::Codes
        } else if is_sensitive(name) {
            Self::Tokens
        } else {
            Self::None
        }
    }

    fn covers(self, value: &str) -> bool {
        static WORDS: LazyLock<Regex> = LazyLock::new(|| {
            regex(r"^((\p{Lu}?\p{Ll}{1,13}|\p{Lu}{1,13}|\p{Lo}+)([ _]|[.,] ?|$))*$")
        });
        static TIME: LazyLock<Regex> = LazyLock::new(|| regex(r"^\d{4}-\d\d-\d\d([T ]|$)"));
        let is_code = || !WORDS.is_match(value) && !TIME.is_match(value);
        // A story's token, or a handle, stands for a credential and is none itself.
        if tokens(value).next().is_some() {
            return false;
        }
        match self {
            Self::None => false,
            Self::Tokens => value.len() >= 16 && !value.contains([' ', '@']) && is_code(),
            Self::Codes => is_code(),
            Self::All => !value.is_empty(),
        }
    }
}

impl std::ops::Deref for ModelRedactor {
    type Target = Redactor;

    fn deref(&self) -> &Redactor {
        &self.0
    }
}

impl ModelRedactor {
    /// It knows the credentials that are written into the story, and always gives them the same handles.
    pub fn of(story: &Story, catalog: &Catalog) -> Self {
        let mut redactor = Self(Redactor::with_handles());
        for story in catalog.with_parts(story) {
            redactor.learn(story.briefing());
        }
        redactor
    }

    /// All of a login is secret, whatever it looks like.
    pub fn learn_login(&mut self, actor: &Actor) {
        // Its other values are the app's data, which the judge has to read.
        let mut login = actor.clone();
        login.values.0.retain(|name, _| name == "auth");
        login.register_secrets(&mut self.0);
    }

    /// For filling each handle in with its credential.
    pub fn handles(&self) -> Scope {
        let mut secrets = Scope::default();
        secrets.set("secret", &self.revealed());
        secrets
    }

    pub fn learn(&mut self, mut document: Value) {
        self.hide_named(&mut document, Secrecy::None);
    }

    pub fn mask(&mut self, mut document: Value) -> Value {
        self.hide_named(&mut document, Secrecy::None);
        self.0.known_in(document)
    }

    /// From a `Set-Cookie` or a `Cookie` header. `theme=dark` is no credential, and the name `sid` gives none away.
    pub fn learn_cookies(&mut self, header: &str) {
        const ATTRIBUTES: [&str; 5] = ["expires", "max-age", "domain", "path", "samesite"];
        for (name, value) in cookie_pairs(header) {
            if !ATTRIBUTES.contains(&name.to_lowercase().as_str()) {
                self.learn_in_text(Secrecy::Codes, &value);
            }
        }
    }

    fn hide_named(&mut self, value: &mut Value, secrecy: Secrecy) {
        match value {
            Value::Object(entries) => {
                // Headers and form fields are often listed as `{"name": …, "value": …}`.
                let named = entries
                    .get("name")
                    .and_then(Value::as_str)
                    .map_or(Secrecy::None, Secrecy::of);
                for (key, value) in entries {
                    let mut inherited = if is_attribute(key) {
                        Secrecy::None
                    } else {
                        secrecy.min(Secrecy::Codes)
                    };
                    if key == "value" {
                        inherited = inherited.max(named);
                    }
                    if let Value::String(header) = value
                        && key.to_lowercase().ends_with("cookie")
                    {
                        self.learn_cookies(header);
                    }
                    self.hide_named(value, inherited.max(Secrecy::of(key)));
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.hide_named(item, secrecy);
                }
            }
            Value::String(text) if secrecy.covers(text) => {
                self.0.learn_text(text);
                *text = self.0.hide(text);
            }
            Value::String(text) => self.learn_named_in(text),
            Value::Number(number) if secrecy == Secrecy::All => {
                self.0.learn_text(&number.to_string());
                *value = self.0.hide(&number.to_string()).into();
            }
            _ => {}
        }
    }

    /// Learns the credentials in running text: links, forms, pages, scripts and logs.
    fn learn_named_in(&mut self, text: &str) {
        static PAIR: LazyLock<Regex> = LazyLock::new(|| {
            let name = r"[\w-]*(?:pass|pw|pin|otp|secret|token|credential|session|auth|jwt|key|hash)[\w-]*";
            regex(&format!(
                r#"(?i-u)({name})\\?["']? ?([:=]) ?\\?["']?(?:(?:Bearer|Basic) )?((?u:[^\s"'\\&;,<>#{{}}\[\]])+)"#
            ))
        });
        static BEARER: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)Bearer ([\w.~+/=-]+)"));
        static LOGIN: LazyLock<Regex> = LazyLock::new(|| regex(r"://[^\s:/@]*:([^\s/@]+)@"));
        static COOKIES: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?i)cookie: ?([^\n"]+)"#));
        static TAG: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)<(?:input|meta)\s[^<>]*>"));
        static ATTRIBUTE: LazyLock<Regex> =
            LazyLock::new(|| regex(r#"(?i)\s(name|type|value|content)=["']?([^"'\s>]*)"#));

        for found in PAIR.captures_iter(text) {
            // `Password: required` is a sentence.
            let most = if &found[2] == ":" {
                Secrecy::Codes
            } else {
                Secrecy::All
            };
            self.learn_in_text(Secrecy::of(&found[1]).min(most), &found[3]);
        }
        for found in BEARER.captures_iter(text).chain(LOGIN.captures_iter(text)) {
            self.learn_in_text(Secrecy::Codes, &found[1]);
        }
        for found in COOKIES.captures_iter(text) {
            self.learn_cookies(&found[1]);
        }
        for tag in TAG.find_iter(text) {
            // A tag's `name` and `type` say how secret its `value` or `content` is.
            let mut secrecy = Secrecy::None;
            let mut values = Vec::new();
            for attribute in ATTRIBUTE.captures_iter(tag.as_str()) {
                let (_, [name, value]) = attribute.extract();
                if matches!(name.to_lowercase().as_str(), "name" | "type") {
                    secrecy = secrecy.max(Secrecy::of(value));
                } else {
                    values.push(value);
                }
            }
            for value in values {
                self.learn_in_text(secrecy, value);
            }
        }
    }

    fn learn_in_text(&mut self, secrecy: Secrecy, value: &str) {
        if (value.len() >= SHORTEST_IN_TEXT || secrecy == Secrecy::All) && secrecy.covers(value) {
            // The decoded form comes last, so that it is what the handle stands for if the two spell the same.
            self.0.learn_text(value);
            self.0
                .learn_text(&percent_encoding::percent_decode_str(value).decode_utf8_lossy());
        }
    }

    /// For text that is no JSON.
    pub fn mask_text(&mut self, text: &str) -> String {
        json::plain(&self.mask(text.into()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn masked(document: &Value) -> Value {
        ModelRedactor(Redactor::with_handles()).mask(document.clone())
    }

    #[test]
    fn a_credential_is_hidden_wherever_a_name_gives_it_away() {
        for document in [
            json!({ "password": "leak" }),
            json!("user=a&password=leak"),
            json!({ "pin": 7353, "note": "7353" }),
            json!({ "secret_key": "leak-1", "privateKey": "leakleakleakleak", "credentials": { "pair": ["leak.2"] } }),
            json!({ "sessionId": "leak0123456789abcdef", "session": { "id": "leak9876543210abcdef" } }),
            json!({ "headers": [{ "name": "X-Api-Key", "value": "leak-3" }], "echo": "it was leak-3" }),
            json!({ "body": r#"{"api_key": "leak-4"}"#, "link": "/reset?a=1&reset_token=leak%2F5" }),
            json!({ "cookie": "theme=dark; sid=leak-6", "echo": "leak-6", "url": "postgres://app:leak-13@db/shop" }),
            json!(
                "> Authorization: Basic leak+7==\n> Cookie: sid=leak-8\nsent Bearer leak.9 with password: leak-10"
            ),
            json!(
                r#"<meta content="leak-11" name="csrf-token"><input type=password value='leaked'><script>a={"apiKey":"leak-12"}</script>"#
            ),
        ] {
            let masked = masked(&document).to_string();
            assert!(
                !masked.contains("leak") && !masked.contains("7353"),
                "{masked}"
            );
        }
    }

    #[test]
    fn what_a_judge_needs_stays_readable() {
        let document = json!({
            "checkout_session": { "status": "paid", "amount": 1200, "at": "2027-01-02T12:00:00Z", "by": "someone@example.test" },
            "issue": { "key": "PROJ-1234", "sessionName": "Yoga for 2", "token": "expired", "token_type": "Bearer", "tokens": 5 },
            "passwordStrength": "too_weak",
            "error": "Password: required. The token=invalid, shipping: 4 to 5 days",
            "page": r#"<input name="title" value="Teapot-2"><meta name="keywords" content="tea-1">"#,
        });
        assert_eq!(masked(&document), document);
    }
}
