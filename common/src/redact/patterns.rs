//! Secrets that can be told by their shape.

use std::borrow::Cow;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

use super::names::is_sensitive;
use crate::json::regex;

/// What is shown in the place of a secret.
pub const MASK: &str = "[redacted]";

/// Masks whatever in a text looks like a secret.
pub fn mask_look_alikes(text: &str) -> Cow<'_, str> {
    static LOOK_ALIKE: LazyLock<Regex> = LazyLock::new(|| {
        let shapes = [
            // Pydantic quotes a refused record cut short, so that no whole secret is there to find.
            r"(input_value=).*(, input_type=)",
            r#"(?i-u:((?:password|secret|token)\\?["']?\s*[:=]\s*\\?["']))[^"'\\]+"#,
            // A URL's password. One that begins with a brace is a handle or a template's token.
            r#"(://[^\s/:@"]*:)[^\s/?#"{][^\s/?#"]*(@)"#,
            r"eyJ[A-Za-z0-9_.-]{16,}",
        ];
        regex(&shapes.join("|"))
    });
    // The groups are the text around a secret, which is kept.
    static REPLACEMENT: LazyLock<String> =
        LazyLock::new(|| format!("${{1}}${{3}}${{4}}{MASK}${{2}}${{5}}"));
    LOOK_ALIKE.replace_all(text, REPLACEMENT.as_str())
}

/// The passwords and the sensitive parameters of the URLs in a text, both as written and decoded.
pub fn secrets_in_urls(text: &str) -> Vec<String> {
    static PASSWORD: LazyLock<Regex> = LazyLock::new(|| regex(r#"://[^\s/:@"]*:([^\s/?#"]+)@"#));
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| regex(r#"[?&#]([\w-]+)=([^\s&#"'<>]+)"#));
    if !text.contains("://") {
        return Vec::new();
    }
    let mut written = Vec::new();
    for found in PASSWORD.captures_iter(text) {
        let (_, [password]) = found.extract();
        written.push(password);
    }
    for found in PARAMETER.captures_iter(text) {
        let (_, [name, value]) = found.extract();
        if is_sensitive(name) {
            written.push(value);
        }
    }

    let mut secrets = Vec::new();
    for secret in written {
        secrets.push(secret.to_owned());
        secrets.push(percent_decode_str(secret).decode_utf8_lossy().into_owned());
    }
    secrets
}

/// The sensitive parameters of a form or of any link, both as written and decoded.
pub fn secrets_in_parameters(text: &str) -> Vec<String> {
    // A short value is more often a word, as in `?sort_key=name`, and would be masked all over a page.
    static PARAMETER: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"(?:^|&amp;|[?&#])([\w-]+)=([^\s&#;"'<>\\]{8,})"#));
    let mut secrets = Vec::new();
    for found in PARAMETER.captures_iter(text) {
        let (_, [name, value]) = found.extract();
        if is_sensitive(name) {
            secrets.push(value.to_owned());
            secrets.push(percent_decode_str(value).decode_utf8_lossy().into_owned());
        }
    }
    secrets
}

/// Whether a text is long and unbroken, as a key is, and is neither an e-mail address nor a time.
pub fn looks_generated(text: &str) -> bool {
    static TIME: LazyLock<Regex> = LazyLock::new(|| regex(r"^\d{4}-\d\d-\d\dT"));
    text.len() >= 16 && !text.contains([' ', '@']) && !TIME.is_match(text)
}
