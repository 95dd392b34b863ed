//! Putting a parser's complaint into the words of someone who edits the file.

use std::sync::LazyLock;

use regex::Regex;
use setpiece_common::json::regex;
use setpiece_common::text::suggest;

/// Serde's words for what it wanted or found, and ours.
const TERMS: [(&str, &str); 14] = [
    (r",? at line \d+,? column \d+", ""),
    (r"^invalid (type|value): ", "found "),
    (r"expected u8\b", "expected a whole number from 0 to 255"),
    (r"expected u16\b", "expected a whole number from 0 to 65535"),
    (
        r"expected u32\b",
        "expected a whole number from 0 to 4294967295",
    ),
    (
        r"expected (u64|usize)\b",
        "expected a whole number from 0 up",
    ),
    (r"expected i\d+\b", "expected a whole number"),
    (r"expected f\d+\b", "expected a number"),
    (
        r"expected struct \w+( with \d+ elements?)?",
        "expected a map",
    ),
    (r"(found|expected) (a )?sequence", "$1 a list"),
    (r"found (integer|floating point)", "found the number"),
    (r"found string", "found the text"),
    (r"^missing field (`.*`)", "the key $1 is missing"),
    (
        r"^EOF while parsing.*",
        "the file is empty, or ends too soon",
    ),
];

/// A serde message without its place, with no Rust type, and with the key that was probably meant.
pub fn explain(message: &str) -> String {
    static PATTERNS: LazyLock<Vec<Regex>> =
        LazyLock::new(|| TERMS.iter().map(|(pattern, _)| regex(pattern)).collect());
    static UNKNOWN: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?s)unknown (field|variant) `(.*?)`, expected (?:one of )?(.*)"));
    let mut message = message.to_owned();
    for (pattern, (_, ours)) in PATTERNS.iter().zip(TERMS) {
        message = pattern.replace_all(&message, ours).into_owned();
    }
    let Some(unknown) = UNKNOWN.captures(&message) else {
        return message;
    };
    let known = unknown[3]
        .split([',', ' '])
        .map(|name| name.trim().trim_matches('`'))
        .filter(|name| !name.is_empty() && *name != "or");
    let name = &unknown[2];
    let mut hint = suggest(name, known.clone());
    if hint.is_empty() {
        hint = format!("; there is: {}", known.collect::<Vec<_>>().join(", "));
    }
    let kind = if &unknown[1] == "field" {
        "key"
    } else {
        "value"
    };
    format!("unknown {kind} `{name}`{hint}")
}

/// A character that copying from a web page leaves behind, and that an editor does not show.
pub(crate) fn is_invisible(c: char) -> bool {
    (c.is_whitespace() && !c.is_ascii()) || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}')
}

/// What to say of a line that has such a character.
pub(crate) fn invisible_character(line: &str) -> Option<String> {
    let (column, c) = line.chars().enumerate().find(|(_, c)| is_invisible(*c))?;
    let name = if c == '\u{a0}' {
        "a no-break space"
    } else {
        "an invisible character"
    };
    Some(format!(
        "there is {name} (U+{:04X}) in column {}; put a plain space in its place, or remove it",
        c as u32,
        column + 1
    ))
}

pub(crate) const FENCE: &str =
    "this is a Markdown fence (```); keep only what is between the fences";

/// What may have caused a complaint about this line of YAML.
pub(crate) fn yaml_hint(line: &str, message: &str) -> Option<&'static str> {
    if line.contains(": {{") || line.contains("- {{") || line.contains("[{{") {
        Some("put quotes around a value that starts with `{{`")
    } else if line.trim_start_matches(' ').starts_with('\t') {
        Some("indent with spaces")
    } else if line.trim_start().starts_with("//") {
        Some("a comment starts with `#`")
    } else if message.starts_with("mapping values are not allowed") {
        Some("check the indentation, and put quotes around a value that has `: ` in it")
    } else {
        None
    }
}

static JSON_STRING: LazyLock<Regex> = LazyLock::new(|| regex(r#""(?:[^"\\]|\\.)*""#));

pub(crate) const TRAILING_COMMA: &str = "JSON takes no comma before `}` or `]`; remove it";

pub(crate) fn has_trailing_comma(json: &str) -> bool {
    static COMMA: LazyLock<Regex> = LazyLock::new(|| regex(r",\s*[}\]]"));
    COMMA.is_match(&JSON_STRING.replace_all(json, "\"\""))
}

/// The cause of a syntax error on this line of JSON, if it is one of the usual ones.
pub(crate) fn json_cause(line: &str) -> Option<&'static str> {
    let outside_strings = JSON_STRING.replace_all(line, "");
    if outside_strings.contains(['“', '”', '\'']) {
        Some("JSON takes straight double quotes (\") only")
    } else if outside_strings.contains("//")
        || outside_strings.contains("/*")
        || outside_strings.contains('#')
    {
        Some("JSON has no comments; remove this one")
    } else if outside_strings.contains("NaN") || outside_strings.contains("Infinity") {
        Some("JSON has no NaN or Infinity; write a number or null")
    } else {
        None
    }
}
