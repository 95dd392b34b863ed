//! Writing a value as YAML that reads back the same, to the last digit.

use crate::value::Json;

/// Words that are not text to YAML 1.2, or to the tools that still read YAML 1.1.
const RESERVED: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];

pub fn write(value: &Json) -> String {
    lines(value).join("\n") + "\n"
}

fn lines(value: &Json) -> Vec<String> {
    if !is_block(value) {
        return vec![inline(value)];
    }
    let mut all = Vec::new();
    for item in value.items() {
        for (at, line) in lines(item).into_iter().enumerate() {
            let indent = if at == 0 { "- " } else { "  " };
            all.push(format!("{indent}{line}"));
        }
    }
    for (key, field) in value.entries() {
        if !is_block(field) {
            all.push(format!("{}: {}", text(key), inline(field)));
            continue;
        }
        all.push(format!("{}:", text(key)));
        let indent = if field.is_array() { "" } else { "  " };
        for line in lines(field) {
            all.push(format!("{indent}{line}"));
        }
    }
    all
}

fn is_block(value: &Json) -> bool {
    !value.items().is_empty() || value.entries().next().is_some()
}

fn inline(value: &Json) -> String {
    match value {
        Json::String(string) => text(string),
        other => other.to_string(),
    }
}

fn text(text: &str) -> String {
    if needs_no_quotes(text) {
        return text.to_owned();
    }
    // A JSON string is a YAML string too, once the characters that YAML forbids are escaped.
    let mut quoted = String::new();
    for c in Json::from(text).to_string().chars() {
        if is_unprintable(c) {
            quoted += &format!("\\u{:04x}", c as u32);
        } else {
            quoted.push(c);
        }
    }
    quoted
}

fn needs_no_quotes(text: &str) -> bool {
    let is_status_class = matches!(text, "2xx" | "3xx");
    (text.starts_with(|c: char| c.is_alphabetic() || c == '/') || is_status_class)
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(is_unprintable)
        && !RESERVED.contains(&text.to_ascii_lowercase().as_str())
}

fn is_unprintable(c: char) -> bool {
    c.is_control()
        || (c.is_whitespace() && c != ' ')
        || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
