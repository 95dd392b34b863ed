//! A recipe file: a list of recipes, bare or under `recipes`.

use std::sync::Arc;

use super::checked::Recipe;
use super::node::Node;
use super::problems::{Path, Problems};
use super::structure::Structure;
use crate::error::{RecipeProblem, Refusal, Result};
use crate::limits;
use setpiece_common::text::suggest;

/// A file of recipes that has passed every check.
pub struct RecipeFile {
    /// Its recipes, in the file's order.
    pub recipes: Vec<Arc<Recipe>>,
    /// All top-level keys but `recipes`, as JSON.
    pub metadata: String,
    /// What is allowed, but probably not meant.
    pub warnings: Vec<RecipeProblem>,
}

impl RecipeFile {
    /// Reads and checks a file. An error lists every problem at once.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > limits::FILE_BYTES {
            return Err(Refusal::TooLarge.because(
                "too_large",
                format!(
                    "a recipe file may have {} MiB at most",
                    limits::FILE_BYTES >> 20
                ),
            ));
        }
        let mut problems = Problems::default();
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
        let file = if is_damaged {
            let line = text
                .split('\u{fffd}')
                .next()
                .unwrap_or_default()
                .split('\n')
                .count();
            problems.refuse(
                Path::Root,
                format!("line {line} is not UTF-8; save the file as UTF-8"),
            )
        } else {
            Node::parse(&text, &Path::Root, &mut problems)
                .and_then(|root| Self::read(&root, &mut problems))
        };
        problems.or(file)
    }

    fn read(root: &Node, problems: &mut Problems) -> Option<Self> {
        let (list, path) = match (root, root.setting("recipes")) {
            (Node::List(list), _) => (list, Path::Root),
            (_, Some(Node::List(list))) => (list, Path::Root.key("recipes")),
            _ => {
                return problems.refuse(
                    Path::Root,
                    "must be a list of recipes, or an object with such a list under `recipes`",
                );
            }
        };
        if root
            .setting("version")
            .is_some_and(|version| !matches!(version.to_json().trim_matches('"'), "1" | "1.0"))
        {
            problems.add(
                Path::Root.key("version"),
                "only version 1 of the recipe file is known",
            );
        }
        if list.is_empty() || list.len() > limits::RECIPES_PER_FILE {
            return problems.refuse(
                path,
                format!(
                    "must hold 1 to {} recipes, but has {}",
                    limits::RECIPES_PER_FILE,
                    list.len()
                ),
            );
        }

        let mut warnings = Problems::default();
        let mut recipes = Vec::new();
        let mut names = foldhash::HashMap::default();
        for (index, node) in list.iter().enumerate() {
            if let Some(name) = node.setting("name").and_then(Node::as_text)
                && let Some(other) = names.insert(name.trim(), index)
            {
                problems.add(
                    path.index(index).key("name"),
                    format!("the name `{name}` is already used at {}", path.index(other)),
                );
            }
            recipes.extend(
                Recipe::read(node, &path.index(index), problems, &mut warnings).map(Arc::new),
            );
        }
        let metadata = root
            .entries()
            .iter()
            .filter(|(key, _)| !key.eq_ignore_ascii_case("recipes"))
            .cloned()
            .collect();
        Some(Self {
            recipes,
            metadata: Node::Object(metadata).to_json(),
            warnings: warnings.into_list(),
        })
    }

    /// The recipe of the scenario with this name.
    pub fn recipe(&self, name: &str) -> Result<&Arc<Recipe>> {
        self.recipes
            .iter()
            .find(|recipe| recipe.name == name)
            .ok_or_else(|| {
                let known = suggest(name, self.recipes.iter().map(|recipe| recipe.name.as_str()));
                Refusal::NotFound.because(
                    "scenario_not_found",
                    format!("the recipe file has no scenario `{name}`{known}"),
                )
            })
    }

    /// The models, fields and references that its recipes use, taken together.
    pub fn structure(&self) -> Structure {
        Structure::union(self.recipes.iter().map(|recipe| &recipe.structure))
    }
}
