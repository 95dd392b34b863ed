//! Finding values that YAML has cut short, because it took a ` #` in them for a comment.

use std::collections::BTreeSet;

use setpiece_checks::source::{Problem, Source, is_cut_by_comment, text_after_hash};
use setpiece_checks::value::Json;
use setpiece_checks::yaml::{self, At, Yaml};

/// The keys whose values are sent or compared. A comment after any other changes no verdict.
const WITH_VALUES: [&str; 13] = [
    "variables",
    "headers",
    "path",
    "query",
    "body",
    "bodyFile",
    "form",
    "multipart",
    "expectHeaders",
    "expectJson",
    "expectHtml",
    "expectBody",
    "extract",
];

/// `contains: Order #2` would hold for any order, and `color: #ff0000` would send null.
pub(crate) fn find_cut_values(source: &Source) -> Vec<Problem> {
    // Most files have no such `#`, and need not be parsed again.
    let mut after_hashes = source.text.split('#').skip(1);
    if after_hashes.all(|after| after.starts_with(char::is_whitespace)) {
        return Vec::new();
    }
    let Ok(file) = yaml::parse(&source.text) else {
        return Vec::new();
    };
    let lines: Vec<_> = source.text.lines().collect();
    let mut cut_lines = BTreeSet::new();
    for value in values_in(&file) {
        value.each_node(&mut |node| {
            let line = lines.get((node.line as usize).saturating_sub(1));
            if line.is_some_and(|line| is_cut(node, line)) {
                cut_lines.insert(node.line);
            }
        });
    }
    let message = "YAML drops the rest of this text from ` #` on; put quotes around it, or a space after the `#` of a comment";
    cut_lines
        .into_iter()
        .map(|line| source.problem(line, message))
        .collect()
}

/// The values that a file, or one of its steps, sends or compares.
fn values_in(map: &At<Yaml>) -> Vec<&At<Yaml>> {
    let mut values = Vec::new();
    let Yaml::Map(entries) = &map.value else {
        return values;
    };
    for (key, value) in entries {
        if WITH_VALUES.contains(&key.as_str()) {
            values.push(value);
        } else if let Yaml::List(steps) = &value.value {
            values.extend(steps.iter().flat_map(values_in));
        }
    }
    values
}

fn is_cut(node: &Yaml, line: &str) -> bool {
    let Yaml::Plain(text) = node else {
        return false;
    };
    if node.is_blank() || matches!(node.to_json(), Json::String(_)) {
        return is_cut_by_comment(text, line);
    }
    // After a number or a boolean, `#words` is a comment, but `404 #2` is text.
    text_after_hash(text, line).is_some_and(|after| after.starts_with(|c: char| c.is_ascii_digit()))
}
