//! The ways in which a secret is escaped, by us when we send it and by an app that repeats it.

use crate::json;
use crate::text::unquoted;

pub fn escaped_spellings(secret: &str) -> Vec<String> {
    let mut spellings = Vec::new();
    let is_never_escaped = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    if secret.bytes().all(is_never_escaped) {
        return spellings;
    }
    spellings.extend(in_urls(secret));
    let in_json = unquoted(&json::text(&secret)).to_owned();
    if in_json != secret {
        // A parameter may hold JSON, and then both escapes apply.
        spellings.extend(in_urls(&in_json));
        spellings.push(in_json);
    }
    if secret.contains(['&', '<', '>', '"', '\'']) {
        spellings.extend(in_markup(secret));
    }
    spellings
}

/// Encoders differ in the marks that they leave alone, and in how they write a space.
fn in_urls(secret: &str) -> Vec<String> {
    let in_form: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let mut spellings = Vec::new();
    if secret.contains(['*', '~', '!', '\'', '(', ')']) {
        // The first is RFC 3986's, which we send. The second is JavaScript's.
        spellings.push(in_form.replace('*', "%2A").replace("%7E", "~"));
        let mut by_script = in_form.clone();
        for mark in ['~', '!', '\'', '(', ')'] {
            by_script = by_script.replace(&format!("%{:X}", mark as u32), &mark.to_string());
        }
        spellings.push(by_script);
    }
    spellings.push(in_form);
    if secret.contains(' ') {
        for spelling in spellings.clone() {
            spellings.push(spelling.replace('+', "%20"));
        }
    }
    spellings
}

/// Template engines agree on `&amp;`, `&lt;` and `&gt;`, but not on the quotes.
fn in_markup(secret: &str) -> Vec<String> {
    let mut by_numbers = secret.to_owned();
    for mark in ['&', '<', '>', '"', '\''] {
        by_numbers = by_numbers.replace(mark, &format!("&#{};", mark as u32));
    }
    let mut spellings = vec![by_numbers];
    let by_names = secret
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    for double in ["\"", "&quot;", "&#34;"] {
        for single in ["'", "&apos;", "&#39;", "&#039;", "&#x27;"] {
            let spelling = by_names.replace('"', double).replace('\'', single);
            if !spellings.contains(&spelling) {
                spellings.push(spelling);
            }
        }
    }
    spellings
}
