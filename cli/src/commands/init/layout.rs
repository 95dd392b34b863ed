//! YAML as the manual lays it out, with each record and each variable on one line.

use serde_json::Value;
use setpiece_checks::value::Json;
use setpiece_checks::yaml;

/// The first `levels` of the value are blocks, and whatever lies deeper stays on its key's line.
pub fn as_yaml(value: &Value, levels: usize) -> String {
    lines(value, levels).join("\n") + "\n"
}

fn is_block(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels > 0 && !items.is_empty(),
        Value::Object(fields) => levels > 0 && !fields.is_empty(),
        _ => false,
    }
}

fn lines(value: &Value, levels: usize) -> Vec<String> {
    if !is_block(value, levels) {
        return vec![one_line(value)];
    }
    let mut all = Vec::new();
    for item in value.as_array().into_iter().flatten() {
        for (number, line) in lines(item, levels - 1).into_iter().enumerate() {
            let indent = if number == 0 { "- " } else { "  " };
            all.push(format!("{indent}{line}"));
        }
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        if is_block(field, levels - 1) {
            all.push(format!("{}:", text(key)));
            for line in lines(field, levels - 1) {
                all.push(format!("  {line}"));
            }
        } else {
            all.push(format!("{}: {}", text(key), one_line(field)));
        }
    }
    all
}

fn one_line(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            let items: Vec<String> = items.iter().map(one_line).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(fields) if !fields.is_empty() => {
            let mut pairs = Vec::new();
            for (key, field) in fields {
                pairs.push(format!("{}: {}", text(key), one_line(field)));
            }
            format!("{{ {} }}", pairs.join(", "))
        }
        Value::String(string) => text(string),
        other => other.to_string(),
    }
}

fn text(text: &str) -> String {
    if text == "_alias" || text == "_ref" {
        return text.to_owned();
    }
    let written = yaml::write(&Json::from(text)).trim_end().to_owned();
    // These need no quotes in a block, but they do between brackets.
    if !written.starts_with('"') && written.contains([',', '[', ']', '{', '}']) {
        return Value::from(text).to_string();
    }
    written
}
