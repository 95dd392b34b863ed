//! One recipe: reading it, checking it, and filling in its variables.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use setpiece_common::text::suggest;
use uuid::Uuid;

use super::node::Node;
use super::problems::{Path, Problems};
use super::records;
use super::structure::Structure;
use super::template::{self, Template};
use super::variable::{BUILT_IN, RunId, Strategy};
use crate::error::Result;
use crate::{limits, names};

/// A recipe that has passed every check.
pub struct Recipe {
    /// The scenario's name.
    pub name: String,
    /// What the scenario is, for people.
    pub description: String,
    /// How many records it creates.
    pub records: usize,
    /// Which models, fields and references it uses.
    pub structure: Structure,
    /// The whole recipe as compact JSON, metadata and unknown keys included.
    pub source: String,
    variables: Vec<(String, Strategy)>,
    template: Template,
}

/// What a recipe's variables are for one instance, in the recipe's own order.
#[derive(Serialize, Deserialize)]
pub struct Values(Vec<Box<RawValue>>);

impl Recipe {
    /// Reads a recipe back from its [`source`](Self::source).
    pub fn from_source(source: &str) -> Result<Self> {
        let mut problems = Problems::default();
        let node = Node::parse(source, &Path::Root, &mut problems);
        let recipe = node.and_then(|node| {
            Self::read(&node, &Path::Root, &mut problems, &mut Problems::default())
        });
        problems.or(recipe)
    }

    /// Works out the variables' values for the instance with this `testRunId`.
    pub fn values(&self, id: Uuid) -> Values {
        values(&self.variables, id)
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

    /// The values as a JSON object, by name.
    pub fn named<'a>(&'a self, values: &'a Values) -> impl Serialize + 'a {
        struct Named<'a>(&'a Recipe, &'a Values);
        impl Serialize for Named<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.variables.iter().map(|(name, _)| name).zip(&self.1.0))
            }
        }
        Named(self, values)
    }

    /// Whether it has made-up values. Those may change with a new release of `fake`, so an instance
    /// has to store them.
    pub fn uses_faker(&self) -> bool {
        self.variables
            .iter()
            .any(|(_, strategy)| matches!(strategy, Strategy::Faker(_)))
    }

    pub(super) fn read(
        node: &Node,
        path: &Path,
        problems: &mut Problems,
        warnings: &mut Problems,
    ) -> Option<Self> {
        if !matches!(node, Node::Object(_)) {
            return problems.refuse(path, "a recipe must be an object with `name` and `create`");
        }
        let name = node
            .setting("name")
            .and_then(Node::as_text)
            .unwrap_or_default()
            .trim();
        if let Err(rule) = names::label(name) {
            problems.add(path.key("name"), format!("a recipe's name {rule}"));
        }
        let create_path = path.key("create");
        let variables_path = path.key("variables");
        let mut variables = read_variables(node.setting("variables"), &variables_path, problems);
        let Some(create @ Node::Object(_)) = node.setting("create") else {
            return problems.refuse(create_path, "must be an object that lists records by model");
        };

        let mut numbers: HashMap<String, usize> = variables
            .iter()
            .map(|(name, _)| name.clone())
            .zip(0..)
            .collect();
        let mut unused = vec![true; variables.len()];
        let mut refused = HashSet::default();
        let template = Template::compile(create, &create_path, |token, path| {
            if BUILT_IN.contains(&token) && !numbers.contains_key(token) {
                numbers.insert(token.to_owned(), variables.len());
                variables.push((token.to_owned(), Strategy::built_in(token)));
                unused.push(false);
            }
            let number = numbers.get(token).copied();
            match number {
                Some(number) => unused[number] = false,
                None if template::is_the_sdks(token) => {}
                None => {
                    refused.insert(token.to_owned());
                    problems.add_with(path, || unknown_token(token, &variables));
                }
            }
            number
        });
        for ((name, _), is_unused) in variables.iter().zip(unused) {
            if is_unused {
                problems.add(
                    variables_path.key(name),
                    format!("unused variable `{name}`; use it in `create` as `{{{{{name}}}}}`, or remove it"),
                );
            }
        }

        // The rest is checked on a sample of what the SDK would really get.
        let sample = values(&variables, Uuid::nil());
        if template.size(&sample.0) > limits::PAYLOAD_BYTES {
            return problems.refuse(
                create_path,
                format!(
                    "comes to more than the limit of {} MiB",
                    limits::PAYLOAD_BYTES >> 20
                ),
            );
        }
        let mut payload = String::new();
        template.fill(&sample.0, &mut payload);
        let payload = Node::parse(&payload, &create_path, &mut Problems::default())?;
        let findings = records::check(
            &payload,
            &create_path,
            |token| refused.contains(token),
            problems,
            warnings,
        );

        Some(Self {
            name: name.to_owned(),
            description: node
                .setting("description")
                .and_then(Node::as_text)
                .unwrap_or_default()
                .to_owned(),
            records: findings.records,
            structure: findings.structure,
            source: node.to_json(),
            variables,
            template,
        })
    }
}

fn values(variables: &[(String, Strategy)], id: Uuid) -> Values {
    let id = RunId::new(id);
    Values(
        variables
            .iter()
            .map(|(name, strategy)| strategy.value(name, &id))
            .collect(),
    )
}

fn read_variables(
    definitions: Option<&Node>,
    path: &Path,
    problems: &mut Problems,
) -> Vec<(String, Strategy)> {
    let definitions = match definitions {
        Some(Node::Object(definitions)) => definitions,
        None => return Vec::new(),
        Some(Node::List(list)) if list.is_empty() => return Vec::new(),
        Some(_) => {
            return problems
                .refuse(path, "must be an object that defines variables by name")
                .unwrap_or_default();
        }
    };
    let mut variables = Vec::new();
    for (name, definition) in definitions {
        if !template::is_name(name) {
            problems.add(
                path.key(name),
                "a variable's name has only letters, digits and underscores",
            );
        }
        // A stand-in, so that a bad definition is not reported again at each of its uses.
        let strategy = Strategy::read(definition, &path.key(name), problems)
            .unwrap_or_else(|| Strategy::Derived(name.clone()));
        variables.push((name.clone(), strategy));
    }
    variables
}

fn unknown_token(token: &str, variables: &[(String, Strategy)]) -> String {
    if !template::is_name(token) {
        return format!(
            "`{{{{{token}}}}}` is not a token, and the SDK refuses other text in double braces"
        );
    }
    let known = variables
        .iter()
        .map(|(name, _)| name.as_str())
        .filter(|name| !BUILT_IN.contains(name))
        .chain(BUILT_IN);
    format!(
        "undefined token `{{{{{token}}}}}`: define it under `variables`{}",
        suggest(token, known)
    )
}
