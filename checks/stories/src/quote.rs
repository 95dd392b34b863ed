//! Whether a judge's quote is really in an event.
//!
//! Models tidy what they quote: they respace JSON, drop fields and read HTML. So punctuation is
//! ignored, and a quote may be several phrases. But each phrase must be in the event word for word,
//! or `"paid": true` would be found in `{"paid": false, "sent": true}`.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use setpiece_common::json::regex;

/// An event's words, in each of the ways in which a model may read it.
pub(crate) struct Evidence {
    readings: [Vec<String>; 3],
}

impl Evidence {
    pub fn of(event: &Value) -> Self {
        static TAG: LazyLock<Regex> = LazyLock::new(|| regex(r"</?[A-Za-z!][^<>]*>"));
        let mut spaced = String::new();
        write_spaced(event, &mut spaced);
        let without_tags = TAG.replace_all(&spaced, " ");
        let texts = [&*event.to_string(), &*spaced, &*without_tags].map(phrases);
        Self {
            readings: texts.map(|phrases| phrases.concat()),
        }
    }

    pub fn has(&self, quote: &str) -> bool {
        phrases(quote).iter().all(|phrase| {
            let is_in = |words: &Vec<String>| words.windows(phrase.len()).any(|run| run == phrase);
            self.readings.iter().any(is_in)
        })
    }
}

pub(crate) fn has_words(quote: &str) -> bool {
    !phrases(quote).is_empty()
}

/// Its keys and values with spaces between them, so that `[1,2]` is not read as one number.
fn write_spaced(value: &Value, text: &mut String) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                write_spaced(item, text);
            }
        }
        Value::Object(fields) if !fields.is_empty() => {
            for (name, field) in fields {
                *text += &format!("{name} ");
                write_spaced(field, text);
            }
        }
        other => *text += &format!("{} ", setpiece_common::json::plain(other)),
    }
}

/// The words of a text, in runs that end at a comma, a brace or an ellipsis. No run is empty.
fn phrases(text: &str) -> Vec<Vec<String>> {
    let text = decoded(text)
        .to_lowercase()
        .replace("...", "…")
        .replace('’', "'");
    let characters: Vec<char> = text.chars().collect();
    let mut phrases = Vec::new();
    let mut phrase: Vec<String> = Vec::new();
    let mut is_in_word = false;
    for (at, &c) in characters.iter().enumerate() {
        let before = if at == 0 { ' ' } else { characters[at - 1] };
        let after = characters.get(at + 1).copied().unwrap_or(' ');
        let was_in_word = std::mem::take(&mut is_in_word);
        if matches!((c, after), ('[', ']') | ('{', '}')) {
            phrase.push(format!("{c}{after}"));
        } else if stands_alone(c) {
            phrase.push(c.into());
        } else if belongs_to_word(before, c, after) {
            match phrase.last_mut() {
                Some(word) if was_in_word => word.push(c),
                _ => phrase.push(c.into()),
            }
            is_in_word = true;
        } else if matches!(c, ',' | ';' | '{' | '}' | '…') && !phrase.is_empty() {
            phrases.push(std::mem::take(&mut phrase));
        }
    }
    if !phrase.is_empty() {
        phrases.push(phrase);
    }
    phrases
}

/// Symbols, and the characters of scripts that put no spaces around their words.
fn stands_alone(c: char) -> bool {
    static ALONE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"[\p{So}\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]",
        )
    });
    !c.is_ascii() && ALONE.is_match(c.encode_utf8(&mut [0; 4]))
}

/// `-1,200.50`, `not_paid`, `non-refundable` and `can't` are each one word.
fn belongs_to_word(before: char, c: char, after: char) -> bool {
    let is_between_letters = before.is_alphabetic() && after.is_alphabetic();
    match c {
        '.' | ',' => before.is_numeric() && after.is_numeric(),
        '-' => is_between_letters || (!before.is_alphanumeric() && after.is_numeric()),
        '\'' => is_between_letters,
        _ => c.is_alphanumeric() || c == '_',
    }
}

/// With JSON's escapes and HTML's entities read. JSON inside a JSON string has several backslashes.
fn decoded(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| regex(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])"));
    let unescaped = ESCAPE.replace_all(text, |found: &Captures| {
        let code = found
            .get(1)
            .and_then(|hex| u32::from_str_radix(hex.as_str(), 16).ok());
        code.and_then(char::from_u32).unwrap_or(' ').to_string()
    });
    html_escape::decode_html_entities(&unescaped).into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_quote_has_whole_words_and_numbers_in_their_order() {
        let event = json!({
            "state": "unpaid", "paid": false, "sent": true, "total": 1200, "change": -5.25, "ids": [1, 2], "rest": [],
            "page": "<h1>Caf&eacute; <b>M&#252;ller</b></h1>\nSum: 1,500 non-refundable 注文は完了しました",
        });
        let evidence = Evidence::of(&event);
        for quote in [
            r#"{ "state": "UNPAID", "total": 1200 }"#,
            "Café Müller … Sum",
            r"M&#252;ller</b></h1>\nSum: 1,500",
            "ids: [1, 2]",
            r#""ids":[1,2],"rest":[]"#,
            "-5.25",
            "完了",
        ] {
            assert!(evidence.has(quote), "{quote}");
        }
        for quote in [
            r#""state": "paid""#,
            r#""paid": true"#,
            r#""ids": []"#,
            "120",
            "500",
            "5.25",
            "-5",
            "refundable",
            "eacute",
            "了完",
        ] {
            assert!(!evidence.has(quote), "{quote}");
        }
    }
}
