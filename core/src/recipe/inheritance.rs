//! `extends` and a file's own `variables`: from recipes as written to ones that stand alone.

use foldhash::{HashMap, HashSet};
use setpiece_common::text::suggest;

use super::node::Node;
use super::problems::{Origins, Path, Place, Problems};
use super::variables::INHERITED;

/// A recipe as one of the files has it.
pub struct Written<'a> {
    pub node: &'a Node,
    pub name: &'a str,
    pub file: Option<&'a str>,
    pub path: Path<'a>,
    /// The variables of its file.
    pub file_variables: &'a [(String, Node)],
    /// The length of it and of those variables, as JSON.
    pub bytes: usize,
}

impl Written<'_> {
    fn place(&self, path: Path) -> Place {
        Place::new(self.file, path)
    }
}

/// For each recipe, the numbers of those that it extends directly.
pub fn parents(
    recipes: &[Written],
    numbers: &HashMap<&str, usize>,
    problems: &mut Problems,
) -> Vec<Vec<usize>> {
    let mut all = Vec::new();
    for recipe in recipes {
        problems.enter(recipe.file);
        let path = recipe.path.key("extends");
        let names = match recipe.node.setting("extends") {
            Some(Node::List(names)) => names.iter().collect(),
            one_or_none => Vec::from_iter(one_or_none),
        };
        let mut parents = Vec::new();
        for name in names {
            let Some(name) = name.as_text().map(str::trim) else {
                problems.add(path, "must be the name of a recipe, or a list of names");
                continue;
            };
            match numbers.get(name) {
                Some(number) => parents.push(*number),
                None => problems.add_with(path, || {
                    let hint = suggest(name, recipes.iter().map(|recipe| recipe.name));
                    format!("there is no recipe `{name}`{hint}")
                }),
            }
        }
        parents.dedup();
        all.push(parents);
    }
    all
}

/// A recipe's ancestors and then itself, each once and after its own parents. The error is a ring.
pub fn lineage(number: usize, parents: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let mut lineage = Vec::new();
    let mut is_entered = vec![false; parents.len()];
    let mut is_done = vec![false; parents.len()];
    // Each entry is a recipe, with those of its parents that have not been looked at.
    let mut trail = vec![(number, parents[number].iter())];
    is_entered[number] = true;
    while let Some((current, remaining)) = trail.last_mut() {
        let Some(&parent) = remaining.next() else {
            is_done[*current] = true;
            lineage.push(*current);
            trail.pop();
            continue;
        };
        if !is_entered[parent] {
            is_entered[parent] = true;
            trail.push((parent, parents[parent].iter()));
        } else if !is_done[parent] {
            let on_trail = trail.iter().map(|(number, _)| *number);
            return Err(on_trail.skip_while(|number| *number != parent).collect());
        }
    }
    Ok(lineage)
}

/// The last of these recipes with all that it inherits, and where each inherited part was written.
pub fn merge(lineage: &[&Written]) -> (Node, Origins) {
    let own = lineage[lineage.len() - 1];
    let mut merger = Merger {
        path: own.path,
        origins: Origins::default(),
    };
    let mut recipe = own.node.clone();
    if !matches!(recipe, Node::Object(_)) {
        return (recipe, merger.origins);
    }
    recipe.remove_setting("extends");
    let own_variables = own.node.setting("variables");
    // A `variables` of the wrong shape stays, so that it is reported.
    let can_merge = own_variables.is_none_or(|all| all.is_empty() || !all.entries().is_empty());
    if can_merge && (lineage.len() > 1 || !own.file_variables.is_empty()) {
        recipe.set_setting("variables", merger.variables(lineage));
    }
    if lineage.len() == 1 {
        return (recipe, merger.origins);
    }
    if let None | Some(Node::Object(_)) = own.node.setting("create") {
        recipe.set_setting("create", merger.records(lineage));
    }
    for layer in lineage {
        if let Some(login) = layer.node.setting("login") {
            recipe.set_setting("login", login.clone());
            let origin = layer.place(layer.path.key("login"));
            merger.origins.note(own.path.key("login"), origin);
        }
    }
    (recipe, merger.origins)
}

struct Merger<'a> {
    path: Path<'a>,
    origins: Origins,
}

impl Merger<'_> {
    /// A recipe's own variables win over its parents', and those over any file's.
    fn variables(&mut self, lineage: &[&Written]) -> Node {
        let mut merged = Entries::default();
        let mut define = |name: &str, definition: &Node, origin: Place, is_inherited: bool| {
            let mut definition = definition.clone();
            if is_inherited {
                definition.set_setting(INHERITED, Node::Scalar("true".into()));
            }
            *merged.entry(name) = definition;
            self.origins
                .note(self.path.key("variables").key(name), origin);
        };
        let mut shared = HashSet::default();
        for layer in lineage {
            for (name, definition) in layer.file_variables {
                let origin = layer.place(Path::Root.key("variables").key(name));
                shared.insert(name);
                define(name, definition, origin, true);
            }
        }
        for (number, layer) in lineage.iter().enumerate() {
            let is_own = number == lineage.len() - 1;
            let definitions = layer.node.setting("variables");
            for (name, definition) in definitions.map_or(&[][..], Node::entries) {
                let origin = layer.place(layer.path.key("variables").key(name));
                define(name, definition, origin, !is_own || shared.contains(name));
            }
        }
        Node::Object(merged.list)
    }

    fn records(&mut self, lineage: &[&Written]) -> Node {
        let mut merged = Entries::default();
        // For each model and alias of the recipes so far, the place of its record.
        let mut inherited = HashMap::default();
        for layer in lineage {
            let mut added = Vec::new();
            let layer_create = layer.path.key("create");
            let models = layer.node.setting("create").map_or(&[][..], Node::entries);
            for (model, records) in models {
                let from = layer_create.key(model);
                let own_create = self.path.key("create");
                let to = own_create.key(model);
                self.origins.note(to, layer.place(from));
                let list = merged.entry(model);
                if !matches!(list, Node::List(_)) {
                    *list = Node::List(Vec::new());
                }
                let (Node::List(list), Node::List(records)) = (&mut *list, records) else {
                    *list = records.clone();
                    continue;
                };
                for (index, record) in records.iter().enumerate() {
                    let alias = record.field("_alias").and_then(Node::as_text);
                    let key = alias.map(|alias| (model, alias));
                    // An alias is merged once, so that a recipe which repeats one is refused.
                    let earlier = key.and_then(|key| inherited.remove(&key));
                    let place = earlier.filter(|place| *place < list.len());
                    let place = place.unwrap_or(list.len());
                    if let Some(earlier) = list.get_mut(place) {
                        for (field, value) in record.entries() {
                            earlier.set(field, value.clone());
                            let origin = layer.place(from.index(index).key(field));
                            self.origins.note(to.index(place).key(field), origin);
                        }
                    } else {
                        list.push(record.clone());
                        let origin = layer.place(from.index(index));
                        self.origins.note(to.index(place), origin);
                    }
                    added.extend(key.map(|key| (key, place)));
                }
            }
            inherited.extend(added);
        }
        Node::Object(merged.list)
    }
}

/// An object's entries, in the order in which their keys first came.
#[derive(Default)]
struct Entries {
    list: Vec<(String, Node)>,
    places: HashMap<String, usize>,
}

impl Entries {
    fn entry(&mut self, key: &str) -> &mut Node {
        let place = *self.places.entry(key.to_owned()).or_insert(self.list.len());
        if place == self.list.len() {
            self.list.push((key.to_owned(), Node::null()));
        }
        &mut self.list[place].1
    }
}
