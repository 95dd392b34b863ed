//! One recipe: reading it, checking it, and filling in its variables.

use foldhash::{HashMap, HashSet};
use serde::{Serialize, Serializer};
use uuid::Uuid;

use super::aliases::{Alias, find_one};
use super::copies::{Copies, Extent};
use super::look_alikes;
use super::node::Node;
use super::problems::{Path, Problems};
use super::records::{self, FieldSet, Findings};
use super::strategy::Strategy;
use super::structure::Structure;
use super::template::Template;
use super::variables::{Values, Variables};
use crate::error::{RecipeProblem, Result};
use crate::time::Timestamp;
use crate::{limits, names};

/// A recipe that has passed every check.
pub struct Recipe {
    /// The scenario's name.
    pub name: String,
    /// What the scenario is, for people.
    pub description: String,
    /// The alias of the record whose login a test starts with.
    pub login: Option<String>,
    /// How many records it creates.
    pub records: usize,
    /// Which models, fields and references it uses.
    pub structure: Structure,
    /// Each different set of fields that its records have.
    pub field_sets: Vec<FieldSet>,
    /// What is allowed, but probably not meant.
    pub warnings: Vec<RecipeProblem>,
    /// What is stored: the recipe as compact JSON, with what it inherits, its metadata and unknown
    /// keys. It is inside a list if it has a `_count` or a `login`, since format version 1 stored
    /// those keys and gave them no meaning.
    pub source: String,
    pub(super) variables: Variables,
    pub(super) aliases: Vec<Alias>,
    /// For each model and each of its records, the place in which the SDKs make it.
    pub(super) creation_places: HashMap<String, Vec<usize>>,
    template: Template,
    payload_bytes: usize,
}

/// Whether `_count` and `login` mean anything in a recipe.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keys {
    All,
    Plain,
}

/// A `create` that is ready to be filled in.
struct Compiled {
    variables: Variables,
    template: Template,
    findings: Findings,
    bytes: usize,
}

impl Recipe {
    /// Reads a recipe back from its [`source`](Self::source).
    pub fn from_source(source: &str) -> Result<Self> {
        let mut problems = Problems::default();
        let recipe = match Node::parse(source, &Path::Root, &mut problems) {
            Some(Node::List(list)) if list.len() == 1 => {
                Self::read(&list[0], &Path::Root, Keys::All, &mut problems)
            }
            Some(node) => Self::read(&node, &Path::Root, Keys::Plain, &mut problems),
            None => None,
        };
        problems.or(recipe)
    }

    /// About how many bytes of work it is to read this source, whose copies are not made yet.
    pub fn cost_of_reading(source: &[u8]) -> usize {
        if source.starts_with(b"[") {
            limits::PAYLOAD_BYTES
        } else {
            source.len()
        }
    }

    /// The recipe as an item of a recipe file.
    pub fn as_written(&self) -> &str {
        let inside_list = self.source.strip_prefix('[');
        inside_list.map_or(&self.source, |rest| &rest[..rest.len() - 1])
    }

    /// About how many bytes it takes, with all its copies.
    pub fn size(&self) -> usize {
        self.source.len() + self.payload_bytes
    }

    /// About how many bytes of work [`values`](Self::values) is.
    pub fn cost_of_values(&self) -> usize {
        if self.variables.has_hash_to_make() {
            limits::PAYLOAD_BYTES
        } else {
            self.payload_bytes
        }
    }

    /// Works out the tokens' values for the instance with this `testRunId`, asked for at `now`.
    pub fn values(&self, id: Uuid, now: Timestamp) -> Values {
        self.variables.values(id, now)
    }

    /// Appends the `create` payload, with these values filled in, to `out`.
    pub fn fill(&self, values: &Values, out: &mut String) {
        self.template.fill(&values.0, out);
    }

    /// The `create` payload, with these values filled in.
    pub fn payload(&self, values: &Values) -> String {
        let mut payload = String::new();
        self.fill(values, &mut payload);
        payload
    }

    /// The variables' values as a JSON object, by name.
    pub fn named<'a>(&'a self, values: &'a Values) -> impl Serialize + 'a {
        struct Named<'a>(&'a Recipe, &'a Values);
        impl Serialize for Named<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.variables.named(self.1))
            }
        }
        Named(self, values)
    }

    /// The passwords that it has hashes of. Nothing in the payload shows that they are secret.
    pub fn passwords(&self, values: &Values) -> Vec<String> {
        self.variables.passwords(values)
    }

    /// Whether an instance has to store its values. Made-up ones may change with a new release of
    /// `fake`, dates depend on the clock, and hashes are slow to make.
    pub fn has_values_to_store(&self) -> bool {
        self.variables
            .any(|it| !matches!(it, Strategy::Literal(_) | Strategy::Derived(_)))
    }

    /// Whether it has `{{now}}` or `{{today}}`, so that an instance made earlier will not do.
    pub fn has_dates(&self) -> bool {
        self.variables.any(|it| matches!(it, Strategy::Date(_)))
    }

    pub(super) fn read(
        node: &Node,
        path: &Path,
        keys: Keys,
        problems: &mut Problems,
    ) -> Option<Self> {
        if !matches!(node, Node::Object(_)) {
            return problems.refuse(path, "a recipe must be an object with `name` and `create`");
        }
        let name = node.word("name").unwrap_or_default();
        if let Err(rule) = names::label(name) {
            problems.add(path.key("name"), format!("a recipe's name {rule}"));
        }
        let create_path = path.key("create");
        let Some(create @ Node::Object(_)) = node.setting("create") else {
            return problems.refuse(create_path, "must be an object that lists records by model");
        };
        let mut copies = Copies::default();
        let mut login = None;
        if keys == Keys::All {
            copies = Copies::read(node, &create_path, problems);
            login = node.setting("login");
        }
        let aliases = copies.aliases(create);
        if let Some(login) = login
            && let Err(message) = find_one(&aliases, &login.plain())
        {
            problems.add(path.key("login"), message);
        }
        let compiled = compile_with_copies(node, create, &copies, path, problems)?;

        let mut warnings = Problems::default();
        look_alikes::in_recipe(node, path, &mut warnings);
        let mut source = node.to_json();
        if login.is_some() || !copies.is_empty() {
            source = format!("[{source}]");
        }
        let description = node.setting("description").and_then(Node::as_text);
        Some(Self {
            name: name.to_owned(),
            description: description.unwrap_or_default().to_owned(),
            login: login.map(Node::plain),
            records: compiled.findings.records,
            structure: compiled.findings.structure,
            field_sets: compiled.findings.field_sets,
            warnings: warnings.into_list(),
            source,
            variables: compiled.variables,
            aliases,
            creation_places: compiled.findings.creation_places,
            template: compiled.template,
            payload_bytes: compiled.bytes,
        })
    }
}

/// Checks one copy of each record, and only then makes them all.
fn compile_with_copies(
    recipe: &Node,
    create: &Node,
    copies: &Copies,
    path: &Path,
    problems: &mut Problems,
) -> Option<Compiled> {
    let create_path = path.key("create");
    if copies.is_empty() {
        return compile(recipe, create, &[], path, problems);
    }
    let first = copies.expand(create, Extent::First, &create_path, problems);
    let checked = compile(recipe, &first, &copies.variables, path, problems)?;
    if !problems.is_empty() {
        return None;
    }
    let written = checked.findings.records - copies.never_made;
    records::check_count(written + copies.added_records, &create_path, problems)?;
    check_size(checked.bytes + copies.added_bytes, &create_path, problems)?;

    // A variable that only a record with no copies uses has been found to be in use.
    let mut in_use = copies.variables.clone();
    let definitions = recipe.setting("variables").map_or(&[][..], Node::entries);
    in_use.extend(definitions.iter().map(|(name, _)| name.as_str()));
    let all = copies.expand(create, Extent::All, &create_path, problems);
    compile(recipe, &all, &in_use, path, problems)
}

/// `in_use` names the variables that count as used, even if no record has their token.
fn compile(
    recipe: &Node,
    create: &Node,
    in_use: &[&str],
    path: &Path,
    problems: &mut Problems,
) -> Option<Compiled> {
    let create_path = path.key("create");
    let variables_path = path.key("variables");
    let mut variables = Variables::read(recipe.setting("variables"), &variables_path, problems);
    for name in in_use {
        // A count that names no variable has been reported.
        _ = variables.use_token(name);
    }
    let mut refused = HashSet::default();
    let template = Template::compile(create, &create_path, |token, path| {
        variables.use_token(token).unwrap_or_else(|bad| {
            refused.insert(token.to_owned());
            problems.add_with(path, || variables.explain(token, bad));
            None
        })
    });
    variables.report_unused(&variables_path, problems);

    // The rest is checked on a sample of what the SDK would really get.
    let sample = variables.sample();
    let bytes = template.size(&sample.0);
    check_size(bytes, &create_path, problems)?;
    let mut payload = String::new();
    template.fill(&sample.0, &mut payload);
    let payload = Node::parse(&payload, &create_path, &mut Problems::default())?;
    let is_reported = |token: &str| refused.contains(token);
    let findings = records::check(&payload, &create_path, is_reported, problems)?;
    Some(Compiled {
        variables,
        template,
        findings,
        bytes,
    })
}

fn check_size(bytes: usize, create_path: &Path, problems: &mut Problems) -> Option<()> {
    if bytes <= limits::PAYLOAD_BYTES {
        return Some(());
    }
    let limit = limits::PAYLOAD_BYTES >> 20;
    let message = format!("comes to more than the limit of {limit} MiB");
    problems.refuse(create_path, message)
}
