//! Recipe files: each a list of recipes, bare or under `recipes`.

use std::sync::Arc;

use foldhash::HashMap;
use setpiece_common::text::suggest;

use super::checked::{Keys, Recipe};
use super::copies::Copies;
use super::inheritance::{self, Written};
use super::look_alikes;
use super::node::Node;
use super::problems::{Origins, Path, Place, Problems};
use super::structure::Structure;
use super::variables::definitions_in;
use crate::error::{RecipeProblem, Refusal, Result};
use crate::limits;

static UNDER_RECIPES: Path = Path::Key(&Path::Root, "recipes");

/// The recipes of one or more files, which have passed every check.
pub struct RecipeFile {
    /// Its recipes, in the file's order.
    pub recipes: Vec<Arc<Recipe>>,
    /// The first file's top-level keys but `recipes` and `variables`, as JSON.
    pub metadata: String,
    /// What is allowed, but probably not meant.
    pub warnings: Vec<RecipeProblem>,
}

/// The content of one file.
pub struct Document<'a> {
    /// What problems call the file, if anything.
    pub name: Option<&'a str>,
    /// Its text, which is JSON.
    pub json: &'a str,
}

impl RecipeFile {
    /// Reads and checks a file. An error lists every problem at once.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::check_length(bytes.len())?;
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
        if is_damaged {
            let before = text.split('\u{fffd}').next().unwrap_or_default();
            let line = before.split('\n').count();
            let mut problems = Problems::default();
            let message = format!("line {line} is not UTF-8; save the file as UTF-8");
            problems.add(Path::Root, message);
            return problems.or(None);
        }
        Self::parse_together(&[Document {
            name: None,
            json: &text,
        }])
    }

    /// Refuses a file, or several together, of this many bytes if that is over the limit.
    pub fn check_length(bytes: usize) -> Result<()> {
        if bytes <= limits::FILE_BYTES {
            return Ok(());
        }
        let limit = limits::FILE_BYTES >> 20;
        let message = format!("a recipe file, or a folder of them, may have {limit} MiB at most");
        Err(Refusal::TooLarge.because("too_large", message))
    }

    /// Reads and checks files whose recipes may extend each other.
    pub fn parse_together(documents: &[Document]) -> Result<Self> {
        let mut problems = Problems::default();
        let mut roots = Vec::new();
        for document in documents {
            problems.enter(document.name);
            let root = Node::parse(document.json, &Path::Root, &mut problems);
            roots.extend(root.map(|root| (document.name, root)));
        }
        // Without one of the files, each recipe that extends one of its own would be reported.
        if roots.len() < documents.len() {
            return problems.or(None);
        }
        let file = Self::read(&roots, &mut problems);
        problems.or(file)
    }

    fn read(roots: &[(Option<&str>, Node)], problems: &mut Problems) -> Option<Self> {
        let mut warnings = Problems::default();
        let mut written = Vec::new();
        for (file, root) in roots {
            problems.enter(*file);
            warnings.enter(*file);
            look_alikes::in_file(root, &mut warnings);
            list_recipes(*file, root, &mut written, problems);
        }
        if written.len() > limits::RECIPES_PER_FILE {
            let limit = limits::RECIPES_PER_FILE;
            let message = format!("must hold 1 to {limit} recipes, but has {}", written.len());
            return problems.refuse(Path::Root, message);
        }

        let mut recipes = Vec::new();
        for (own, node, origins) in merge_all(&written, problems)? {
            let mut own_problems = Problems::default();
            let recipe = Recipe::read(&node, &own.path, Keys::All, &mut own_problems);
            problems.absorb(own_problems.into_list(), own.file, &origins);
            if let Some(recipe) = recipe {
                warnings.absorb(recipe.warnings.clone(), own.file, &origins);
                recipes.push(Arc::new(recipe));
            }
        }
        let mut metadata = Node::Object(roots.first()?.1.entries().to_vec());
        metadata.remove_setting("recipes");
        metadata.remove_setting("variables");
        Some(Self {
            recipes,
            metadata: metadata.to_json(),
            warnings: warnings.into_list(),
        })
    }

    /// One JSON file with the same recipes, each of which stands alone.
    pub fn to_json(&self) -> String {
        let recipes: Vec<&str> = self.recipes.iter().map(|it| it.as_written()).collect();
        let metadata = &self.metadata[1..self.metadata.len() - 1];
        let comma = if metadata.is_empty() { "" } else { "," };
        format!(r#"{{{metadata}{comma}"recipes":[{}]}}"#, recipes.join(","))
    }

    /// The recipe of the scenario with this name.
    pub fn recipe(&self, name: &str) -> Result<&Arc<Recipe>> {
        if let Some(recipe) = self.recipes.iter().find(|recipe| recipe.name == name) {
            return Ok(recipe);
        }
        let known = suggest(name, self.recipes.iter().map(|recipe| recipe.name.as_str()));
        let message = format!("the recipe file has no scenario `{name}`{known}");
        Err(Refusal::NotFound.because("scenario_not_found", message))
    }

    /// The models, fields and references that its recipes use, taken together.
    pub fn structure(&self) -> Structure {
        Structure::union(self.recipes.iter().map(|recipe| &recipe.structure))
    }
}

/// Adds one file's recipes to `written`.
fn list_recipes<'a>(
    file: Option<&'a str>,
    root: &'a Node,
    written: &mut Vec<Written<'a>>,
    problems: &mut Problems,
) {
    let (list, path) = match (root, root.setting("recipes")) {
        (Node::List(list), _) => (list, &Path::Root),
        (_, Some(Node::List(list))) => (list, &UNDER_RECIPES),
        _ => {
            let message =
                "must be a list of recipes, or an object with such a list under `recipes`";
            return problems.add(Path::Root, message);
        }
    };
    if let Some(version) = root.setting("version")
        && !matches!(version.plain().as_str(), "1" | "1.0")
    {
        let message = "only version 1 of the recipe file is known";
        problems.add(Path::Root.key("version"), message);
    }
    if list.is_empty() {
        let limit = limits::RECIPES_PER_FILE;
        problems.add(path, format!("must hold 1 to {limit} recipes, but has 0"));
    }
    let variables = root.setting("variables");
    let file_variables = definitions_in(variables, &Path::Root.key("variables"), problems);
    let shared_bytes = variables.map_or(0, |variables| variables.to_json().len());
    for (index, node) in list.iter().enumerate() {
        written.push(Written {
            node,
            name: node.word("name").unwrap_or_default(),
            file,
            path: path.index(index),
            file_variables,
            bytes: node.to_json().len() + shared_bytes,
        });
    }
}

/// Each recipe with what it inherits. The size is added up first, so that too much is refused at once.
fn merge_all<'a>(
    written: &'a [Written<'a>],
    problems: &mut Problems,
) -> Option<Vec<(&'a Written<'a>, Node, Origins)>> {
    let numbers = numbers_by_name(written, problems);
    let parents = inheritance::parents(written, &numbers, problems);
    let mut merged = Vec::new();
    let mut bytes = 0;
    for (number, own) in written.iter().enumerate() {
        problems.enter(own.file);
        let lineage = match inheritance::lineage(number, &parents) {
            Ok(lineage) => lineage,
            Err(ring) => {
                if ring.iter().min() == Some(&number) {
                    let names: Vec<_> = ring.iter().take(20).map(|it| written[*it].name).collect();
                    let message =
                        format!("a ring of `extends` runs through `{}`", names.join("`, `"));
                    problems.add(own.path.key("extends"), message);
                }
                continue;
            }
        };
        let lineage: Vec<&Written> = lineage.iter().map(|number| &written[*number]).collect();
        bytes += lineage.iter().map(|layer| layer.bytes).sum::<usize>();
        if bytes <= limits::EXPANDED_FILE_BYTES {
            let (node, origins) = inheritance::merge(&lineage);
            let copies = Copies::read(&node, &Path::Root, &mut Problems::default());
            // A recipe that is over its own limit is reported by itself.
            bytes += copies.added_bytes.min(limits::PAYLOAD_BYTES);
            merged.push((own, node, origins));
        }
        if bytes > limits::EXPANDED_FILE_BYTES {
            let limit = limits::EXPANDED_FILE_BYTES >> 20;
            let message = format!(
                "with `extends` and `_count`, the recipes up to here come to more than the limit of {limit} MiB"
            );
            return problems.refuse(own.path, message);
        }
    }
    Some(merged)
}

fn numbers_by_name<'a>(
    written: &[Written<'a>],
    problems: &mut Problems,
) -> HashMap<&'a str, usize> {
    let mut numbers = HashMap::default();
    for (number, recipe) in written.iter().enumerate() {
        let first = *numbers.entry(recipe.name).or_insert(number);
        if first != number && !recipe.name.is_empty() {
            let other = Place::new(written[first].file, written[first].path);
            let message = format!("the name `{}` is already used at {other}", recipe.name);
            problems.enter(recipe.file);
            problems.add(recipe.path.key("name"), message);
        }
    }
    numbers
}
