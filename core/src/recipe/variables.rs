//! All that a recipe's tokens stand for, and the values that they take for one instance.

use foldhash::HashMap;
use rand::RngExt;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use setpiece_common::text::suggest;
use uuid::Uuid;

use super::dates::Date;
use super::faker::{self, Generator};
use super::node::Node;
use super::problems::{Path, Problems};
use super::strategy::{BUILT_IN, Hash, Strategy};
use super::template;
use crate::time::Timestamp;
use crate::{ids, json, limits};

/// Marks the definition of a variable that a recipe has from its file or its parents, and need not use.
pub const INHERITED: &str = "inherited";

/// What a recipe's tokens are for one instance, in the recipe's own order.
#[derive(Serialize, Deserialize)]
pub struct Values(pub(super) Vec<Box<RawValue>>);

impl Values {
    /// Each value as text.
    pub fn texts(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|value| plain(value))
    }
}

#[derive(Default)]
pub struct Variables {
    list: Vec<Variable>,
    numbers: HashMap<String, usize>,
}

struct Variable {
    name: String,
    strategy: Strategy,
    is_unused: bool,
    /// It stands for a date or a fake that is written in a record, and has no name of the user's.
    is_inline: bool,
}

impl Variables {
    pub fn read(definitions: Option<&Node>, path: &Path, problems: &mut Problems) -> Self {
        let mut variables = Self::default();
        for (name, definition) in definitions_in(definitions, path, problems) {
            if !template::is_name(name) {
                let message = "a variable's name has only letters, digits and underscores";
                problems.add(path.key(name), message);
            }
            let Some(strategy) = Strategy::read(definition, &path.key(name), problems) else {
                // A stand-in, so that a bad definition is not reported again at each of its uses.
                variables.add(name, Strategy::Derived(name.clone()));
                continue;
            };
            let number = variables.add(name, strategy);
            variables.list[number].is_unused = definition.field(INHERITED).is_none();
        }
        variables.check_hashes(path, problems);
        variables
    }

    fn add(&mut self, name: &str, strategy: Strategy) -> usize {
        self.numbers.insert(name.to_owned(), self.list.len());
        self.list.push(Variable {
            name: name.to_owned(),
            strategy,
            is_unused: false,
            is_inline: false,
        });
        self.list.len() - 1
    }

    /// Each gets a name of its own, so that no two fakes have the same seed.
    fn add_inline(&mut self, strategy: Strategy) -> usize {
        self.list.push(Variable {
            name: format!("#{}", self.list.len()),
            strategy,
            is_unused: false,
            is_inline: true,
        });
        self.list.len() - 1
    }

    fn check_hashes(&mut self, path: &Path, problems: &mut Problems) {
        let mut passwords = Vec::new();
        for (name, hash) in self.hashes() {
            match self.numbers.get(&hash.of) {
                Some(&number) if !matches!(self.list[number].strategy, Strategy::Hash(_)) => {
                    passwords.push(number);
                }
                // The text is not repeated, since it may be the password itself.
                _ => problems.add(
                    path.key(name).key("of"),
                    "must be the name of a variable that holds the password",
                ),
            }
        }
        if passwords.len() > limits::HASHES_PER_RECIPE {
            let message = format!("may have {} hashes at most", limits::HASHES_PER_RECIPE);
            problems.add(path, message);
        }
        for number in passwords {
            self.list[number].is_unused = false;
        }
    }

    fn hashes(&self) -> impl Iterator<Item = (&str, &Hash)> {
        self.list
            .iter()
            .filter_map(|variable| match &variable.strategy {
                Strategy::Hash(hash) => Some((variable.name.as_str(), hash)),
                _ => None,
            })
    }

    /// The number of the value that a token stands for, or `None` if the token is the SDK's own.
    pub fn use_token(&mut self, token: &str) -> Result<Option<usize>, BadToken> {
        if let Some(&number) = self.numbers.get(token) {
            self.list[number].is_unused = false;
            return Ok(Some(number));
        }
        if BUILT_IN.contains(&token) {
            return Ok(Some(self.add(token, Strategy::built_in(token))));
        }
        if let Some(name) = token.strip_prefix("fake.") {
            let generator = Generator::parse(name).map_err(BadToken::Because)?;
            return Ok(Some(self.add_inline(Strategy::Faker(generator))));
        }
        if let Some(date) = Date::parse(token) {
            let date =
                date.map_err(|rule| BadToken::Because(format!("`{{{{{token}}}}}` {rule}")))?;
            let number = self.add_inline(Strategy::Date(date));
            self.numbers.insert(token.to_owned(), number);
            return Ok(Some(number));
        }
        if template::is_the_sdks(token) {
            return Ok(None);
        }
        Err(BadToken::Unknown)
    }

    pub fn explain(&self, token: &str, bad: BadToken) -> String {
        if let BadToken::Because(message) = bad {
            return message;
        }
        if !template::is_name(token) {
            let hint = match Generator::parse(token.trim_start_matches("faker.")) {
                Ok(_) => "; a made-up value is written as in `{{fake.company.name}}`",
                Err(_) => "",
            };
            return format!(
                "`{{{{{token}}}}}` is not a token, and the SDK refuses other text in double braces{hint}"
            );
        }
        let own = self.names().filter(|name| !BUILT_IN.contains(name));
        let hint = suggest(token, own.chain(BUILT_IN).chain(["now", "today"]));
        format!("undefined token `{{{{{token}}}}}`: define it under `variables`{hint}")
    }

    pub fn report_unused(&self, path: &Path, problems: &mut Problems) {
        for Variable { name, .. } in self.list.iter().filter(|variable| variable.is_unused) {
            let message = format!(
                "unused variable `{name}`; use it in `create` as `{{{{{name}}}}}`, or remove it"
            );
            problems.add(path.key(name), message);
        }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        let named = self.list.iter().filter(|variable| !variable.is_inline);
        named.map(|variable| variable.name.as_str())
    }

    /// Each variable that has a name, with its value.
    pub fn named<'a>(
        &'a self,
        values: &'a Values,
    ) -> impl Iterator<Item = (&'a str, &'a RawValue)> {
        let pairs = self.list.iter().zip(&values.0);
        pairs
            .filter(|(variable, _)| !variable.is_inline)
            .map(|(variable, value)| (variable.name.as_str(), &**value))
    }

    pub fn any(&self, is_wanted: impl Fn(&Strategy) -> bool) -> bool {
        self.list
            .iter()
            .any(|variable| is_wanted(&variable.strategy))
    }

    /// Whether working out the values takes a hash that is not at hand.
    pub fn has_hash_to_make(&self) -> bool {
        self.hashes()
            .any(|(_, hash)| hash.of_literal.get().is_none())
    }

    /// The passwords that the hashes are made from.
    pub fn passwords(&self, values: &Values) -> Vec<String> {
        let of_hash = |(_, hash): (&str, &Hash)| plain(&values.0[self.numbers[&hash.of]]);
        self.hashes().map(of_hash).collect()
    }

    pub fn values(&self, id: Uuid, now: Timestamp) -> Values {
        let mut values = self.without_hashes(id, now);
        for (name, hash) in self.hashes() {
            let of = self.numbers[&hash.of];
            let make = |seed: &str| {
                let salt = faker::seeded(seed, name).random();
                json::raw(&hash.algorithm.hash(&plain(&values.0[of]), salt))
            };
            let value = match self.list[of].strategy {
                Strategy::Literal(_) => hash.of_literal.get_or_init(|| make("")).clone(),
                _ => make(&id.to_string()),
            };
            values.0[self.numbers[name]] = value;
        }
        values
    }

    /// Values that will do for checking the recipe, and take no time to make.
    pub fn sample(&self) -> Values {
        self.without_hashes(Uuid::nil(), Timestamp::default())
    }

    fn without_hashes(&self, id: Uuid, now: Timestamp) -> Values {
        let long = id.to_string();
        let short = ids::short_id(&long);
        let mut values = Vec::with_capacity(self.list.len());
        for variable in &self.list {
            values.push(match &variable.strategy {
                Strategy::Literal(value) => value.clone(),
                Strategy::Derived(format) if format == "{testRunId}" => json::raw(&long),
                Strategy::Derived(format) if format == "{testRunShortId}" => json::raw(&short),
                Strategy::Derived(format) => {
                    let text = format.replace("{testRunId}", &long);
                    json::raw(&text.replace("{testRunShortId}", &short))
                }
                Strategy::Faker(generator) => generator.generate(&long, &variable.name),
                Strategy::Date(date) => json::raw(&date.text(now)),
                Strategy::Hash(_) => json::raw(&""),
            });
        }
        Values(values)
    }
}

/// Why a token cannot be used. The message for an unknown one is costly, so it is made later.
pub enum BadToken {
    Unknown,
    Because(String),
}

/// The entries of a `variables` object.
pub fn definitions_in<'a>(
    definitions: Option<&'a Node>,
    path: &Path,
    problems: &mut Problems,
) -> &'a [(String, Node)] {
    match definitions {
        Some(Node::Object(entries)) => entries,
        None => &[],
        Some(Node::List(list)) if list.is_empty() => &[],
        Some(_) => {
            problems.add(path, "must be an object that defines variables by name");
            &[]
        }
    }
}

/// A string without its quotes, and anything else as JSON.
pub fn plain(value: &RawValue) -> String {
    serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned())
}
