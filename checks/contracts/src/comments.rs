//! Finding values that YAML has cut short, because it took a ` #` in them for a comment.

use setpiece_checks::source::{Problem, Source};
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
    source.cut_values(&values_in(&file))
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
