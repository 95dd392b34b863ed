//! The words of an event or a quote, each with its place among the braces.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use setpiece_common::json::{plain, regex};

use super::markup::{self, Reading};

/// The object of the words that are in no braces.
pub(super) const OUTSIDE: usize = 0;

pub(super) struct Word {
    pub text: String,
    /// The innermost braces around it, as a position in `Words::objects`.
    pub object: usize,
    /// Whether a comma, a brace or an ellipsis is before it. There a quote may leave words out.
    pub starts_phrase: bool,
    /// Whether it is the `200` of `1 200`.
    pub continues_number: bool,
    /// If it ends a field's name, the position of that name's first word.
    pub key_start: Option<usize>,
}

pub(super) struct Words {
    pub all: Vec<Word>,
    /// For each pair of braces, the positions of the words between them.
    pub objects: Vec<Range<usize>>,
    /// The objects that are not yet closed, the innermost last.
    open: Vec<usize>,
    is_phrase_ended: bool,
}

impl Words {
    fn new() -> Self {
        let everything = 0..usize::MAX;
        Self {
            all: Vec::new(),
            objects: vec![everything],
            open: Vec::new(),
            is_phrase_ended: true,
        }
    }

    pub fn of_text(text: &str, reading: Reading) -> Self {
        let mut words = Self::new();
        words.add_text(text, reading);
        words
    }

    pub fn of_event(event: &Value, reading: Reading) -> Self {
        let mut words = Self::new();
        words.add_value(event, reading);
        words
    }

    fn add_value(&mut self, value: &Value, reading: Reading) {
        match value {
            Value::Array(items) if !items.is_empty() => {
                for item in items {
                    self.add_value(item, reading);
                }
            }
            Value::Object(fields) if !fields.is_empty() => {
                self.open_object();
                for (name, field) in fields {
                    let start = self.all.len();
                    self.add_text(name, reading);
                    self.mark_key(start);
                    self.add_value(field, reading);
                }
                self.close_object();
            }
            other => self.add_text(&plain(other), reading),
        }
    }

    /// The text may be JSON itself, whole or cut short. Its braces close none that were open before it.
    fn add_text(&mut self, text: &str, reading: Reading) {
        let characters: Vec<char> = normalized(&markup::read(text, reading)).chars().collect();
        let character = |at: usize| characters.get(at).copied().unwrap_or(' ');
        let depth = self.open.len();
        let mut is_in_word = false;
        let mut is_list_item = false;
        let mut string_start = self.all.len();
        for (at, &c) in characters.iter().enumerate() {
            let (before, after) = (character(at.wrapping_sub(1)), character(at + 1));
            let was_in_word = std::mem::take(&mut is_in_word);
            // `[1,200]` has two numbers, and `1,200` is one.
            let parts_items = c == ',' && is_list_item;
            if matches!((before, c), ('[', ']') | ('{', '}')) {
                self.add_word(format!("{before}{c}"));
            } else if stands_alone(before, c, after) {
                self.add_word(c.into());
            } else if belongs_to_word(before, c, after) && !parts_items {
                if !was_in_word {
                    self.add_word(String::new());
                    is_list_item = matches!(before, '[' | ',');
                }
                let word = self.all.last_mut().expect("a word has been started");
                word.text.push(c);
                word.continues_number |= is_group_of_digits(&characters, at);
                is_in_word = true;
            } else if c == '{' && after != '}' {
                self.open_object();
            } else if c == '}' && self.open.len() > depth {
                self.close_object();
            } else if matches!(c, ',' | ';' | '}' | '…') {
                self.is_phrase_ended = true;
            } else if matches!(c, '"' | '\'') {
                if after == ':' && self.open.len() > depth {
                    self.mark_key(string_start);
                }
                string_start = self.all.len();
            }
        }
        while self.open.len() > depth {
            self.close_object();
        }
    }

    fn add_word(&mut self, text: String) {
        self.all.push(Word {
            text,
            object: self.open.last().copied().unwrap_or(OUTSIDE),
            starts_phrase: std::mem::take(&mut self.is_phrase_ended),
            continues_number: false,
            key_start: None,
        });
    }

    /// Notes that the words from `start` on are a field's name.
    fn mark_key(&mut self, start: usize) {
        if let Some(last) = self.all[start..].last_mut() {
            last.key_start = Some(start);
        }
    }

    fn open_object(&mut self) {
        self.open.push(self.objects.len());
        self.objects.push(self.all.len()..self.all.len());
        self.is_phrase_ended = true;
    }

    fn close_object(&mut self) {
        if let Some(object) = self.open.pop() {
            self.objects[object].end = self.all.len();
        }
        self.is_phrase_ended = true;
    }
}

/// One spelling for what reads the same.
fn normalized(text: &str) -> String {
    static BARE_FRACTION: LazyLock<Regex> = LazyLock::new(|| regex(r"(^|[^\w.])\.(\d)"));
    static SIGNED_AMOUNT: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(^|\W)[-–](\p{Sc}?)(\d)|(^|\W)[-–](\p{Sc})\s(\d)"));
    let text = text
        .to_lowercase()
        .replace("...", "…")
        .replace('’', "'")
        .replace(['\u{2010}', '\u{2011}', '\u{2212}'], "-")
        // A soft hyphen and the characters of no width are not seen.
        .replace(
            ['\u{ad}', '\u{200b}', '\u{200c}', '\u{200d}', '\u{2060}'],
            "",
        );
    let text = BARE_FRACTION.replace_all(&text, "${1}0.${2}");
    // In `-$50` the sign belongs to the number.
    SIGNED_AMOUNT
        .replace_all(&text, "${1}${4}${2}${5}-${3}${6}")
        .into_owned()
}

pub(super) fn is_currency(word: &str) -> bool {
    static CURRENCY: LazyLock<Regex> = LazyLock::new(|| regex(r"^\p{Sc}$"));
    CURRENCY.is_match(word)
}

/// Symbols, and the characters of scripts that put no spaces around their words.
fn stands_alone(before: char, c: char, after: char) -> bool {
    static ALONE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"[\p{So}\p{Sc}≠≤≥\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]",
        )
    });
    match c {
        '$' => true,
        '%' => before.is_numeric(),
        // These compare in `stock < 5` and `a != b`, but not in an arrow or a tag.
        '<' | '>' => {
            let has_operand = after.is_numeric() || matches!(after, '=' | '$' | '-');
            (has_operand && !matches!(before, '-' | '=')) || (before == ' ' && after == ' ')
        }
        '!' => after == '=',
        '=' => matches!(before, '<' | '>' | '!'),
        _ => !c.is_ascii() && ALONE.is_match(c.encode_utf8(&mut [0; 4])),
    }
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

/// Whether three digits start here, which a no-break or thin space or an apostrophe joins to a number.
fn is_group_of_digits(characters: &[char], at: usize) -> bool {
    let [.., digit, '\u{a0}' | '\u{2009}' | '\u{202f}' | '\''] = characters[..at] else {
        return false;
    };
    let digits = characters[at..].iter().take_while(|c| c.is_ascii_digit());
    digit.is_ascii_digit() && digits.count() == 3
}
