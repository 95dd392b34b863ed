//! A `create` payload, printed once with holes where its tokens are.

use serde_json::value::RawValue;
use setpiece_common::text::{tokens, unquoted};

use super::node::Node;
use super::problems::Path;
use crate::json;

pub struct Template {
    json: String,
    holes: Vec<Hole>,
}

struct Hole {
    at: usize,
    variable: usize,
    /// Part of a longer string, so that the value becomes text whatever its type.
    inside_text: bool,
}

impl Template {
    /// `variable` is asked about each token, and answers with its number or leaves it as text.
    pub fn compile(
        create: &Node,
        path: &Path,
        mut variable: impl FnMut(&str, &Path) -> Option<usize>,
    ) -> Self {
        let (mut json, mut holes) = (String::new(), Vec::new());
        create.print(path, &mut json, &mut |text, path, out| {
            let found: Vec<_> = tokens(text)
                .filter_map(|(range, name)| Some((range, variable(name, path)?)))
                .collect();
            if let [(range, variable)] = &found[..]
                && range.len() == text.len()
            {
                return holes.push(Hole {
                    at: out.len(),
                    variable: *variable,
                    inside_text: false,
                });
            }
            out.push('"');
            let mut printed = 0;
            for (range, variable) in found {
                out.push_str(unquoted(&json::text(&&text[printed..range.start])));
                holes.push(Hole {
                    at: out.len(),
                    variable,
                    inside_text: true,
                });
                printed = range.end;
            }
            out.push_str(unquoted(&json::text(&&text[printed..])));
            out.push('"');
        });
        Self { json, holes }
    }

    /// About how long the filled payload is, without making it.
    pub fn size(&self, values: &[Box<RawValue>]) -> usize {
        self.json.len()
            + self
                .holes
                .iter()
                .map(|hole| values[hole.variable].get().len())
                .sum::<usize>()
    }

    pub fn fill(&self, values: &[Box<RawValue>], out: &mut String) {
        out.reserve(self.size(values) + 64);
        let mut printed = 0;
        for hole in &self.holes {
            out.push_str(&self.json[printed..hole.at]);
            printed = hole.at;
            match values[hole.variable].get() {
                value if !hole.inside_text => out.push_str(value),
                text if text.starts_with('"') => out.push_str(unquoted(text)),
                other => out.push_str(unquoted(&json::text(&other))),
            }
        }
        out.push_str(&self.json[printed..]);
    }
}

pub fn is_name(token: &str) -> bool {
    !token.is_empty() && token.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// Whether the SDKs fill this token in themselves.
pub fn is_the_sdks(token: &str) -> bool {
    matches!(token, "index" | "testRunId")
        || (token.starts_with("cycle(") && token.ends_with(')') && !token.contains(['\n', '\r']))
}
