//! Warnings for keys that have no effect, but look like ones that do.

use setpiece_common::text::closest;

use super::node::Node;
use super::problems::{Path, Problems};

const OF_A_FILE: [&str; 3] = ["version", "recipes", "variables"];
const OF_A_RECIPE: [&str; 6] = [
    "name",
    "description",
    "create",
    "variables",
    "extends",
    "login",
];
const OF_A_VARIABLE: [&str; 7] = [
    "strategy",
    "value",
    "source",
    "format",
    "generator",
    "of",
    "algorithm",
];
/// Planners write these, and they are kept as they are.
const METADATA: [&str; 5] = [
    "validation",
    "validationMode",
    "created",
    "createdAt",
    "createdBy",
];

pub fn in_file(root: &Node, warnings: &mut Problems) {
    among(root, &OF_A_FILE, &Path::Root, warnings);
    for key in ["login", "extends", "create"] {
        if root.setting(key).is_some() {
            let message = "this key has no effect here; it belongs in a recipe";
            warnings.add(Path::Root.key(key), message);
        }
    }
}

pub fn in_recipe(recipe: &Node, path: &Path, warnings: &mut Problems) {
    among(recipe, &OF_A_RECIPE, path, warnings);
    let variables_path = path.key("variables");
    for (name, definition) in recipe.setting("variables").map_or(&[][..], Node::entries) {
        among(
            definition,
            &OF_A_VARIABLE,
            &variables_path.key(name),
            warnings,
        );
    }
    let create_path = path.key("create");
    for (model, records) in recipe.setting("create").map_or(&[][..], Node::entries) {
        for (index, record) in records.items().iter().enumerate() {
            in_record(record, &create_path.key(model).index(index), warnings);
        }
    }
}

fn among(object: &Node, ours: &[&'static str], path: &Path, warnings: &mut Problems) {
    for (key, _) in object.entries() {
        let mut known = ours.iter().chain(&METADATA);
        if !known.any(|known| known.eq_ignore_ascii_case(key))
            && let Some(meant) = closest(key, ours.iter().copied())
        {
            let message = format!("this key has no effect; did you mean `{meant}`?");
            warnings.add(path.key(key), message);
        }
    }
}

fn in_record(record: &Node, path: &Path, warnings: &mut Problems) {
    let as_a_field = |meant| format!("this is sent as it is; did you mean `{meant}`?");
    for (field, value) in record.entries() {
        // Only a key with an underscore is suspect, since `alias` and `count` are common fields.
        if field.starts_with('_')
            && let Some(meant) = closest(field, ["_alias", "_count"])
            && meant != field
        {
            warnings.add(path.key(field), as_a_field(meant));
        }
        value.walk(&path.key(field), &mut |node, path| {
            if node.field("_count").is_some() {
                let message = "`_count` copies only a record that is listed under its own model";
                warnings.add(path.key("_count"), message);
            }
            if let [(key, Node::Text(_))] = node.entries()
                && key != "_ref"
                && key.trim_matches('_').eq_ignore_ascii_case("ref")
            {
                warnings.add(path.key(key), as_a_field("_ref"));
            }
        });
    }
}
