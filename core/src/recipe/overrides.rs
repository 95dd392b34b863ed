//! Replacing a recipe's variables for one instance.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use setpiece_common::text::suggest;

use super::checked::Recipe;
use super::node::Node;
use super::problems::{Path, Problems};
use super::variables::INHERITED;
use crate::error::{Error, Refusal, Result};

/// New values for some of a recipe's variables, by name.
pub type Overrides = BTreeMap<String, Box<RawValue>>;

impl Recipe {
    /// A recipe like this one, in which these variables are literals. Each keeps its type, so text
    /// is read as a number where the variable was one. An error never repeats a value.
    pub fn with_overrides(&self, overrides: &Overrides) -> Result<Self> {
        let mut source = parse(&self.source)?;
        let recipe = match &mut source {
            Node::List(one_recipe) => &mut one_recipe[0],
            recipe => recipe,
        };
        let mut definitions = recipe.setting("variables").cloned().unwrap_or(Node::null());
        let sample = self.variables.sample();
        let present: BTreeMap<_, _> = self.variables.named(&sample).collect();
        for (name, given) in overrides {
            let Some(definition) = definitions.field_mut(name) else {
                let known = definitions.entries().iter().map(|(name, _)| name.as_str());
                let hint = suggest(name, known);
                let message = format!("the recipe `{}` has no variable `{name}`{hint}", self.name);
                return Err(Refusal::Invalid.because("unknown_variable", message));
            };
            let present = parse(present[name.as_str()].get())?;
            let Some(value) = of_same_type(parse(given.get())?, &present) else {
                let message = format!("the variable `{name}` takes {}", type_name(&present));
                return Err(Refusal::Invalid.because("invalid_variable", message));
            };
            let mut literal = vec![
                ("strategy".to_owned(), Node::Text("literal".into())),
                ("value".to_owned(), value),
            ];
            // Replacing a hash may leave its password unused, which is no mistake of the caller's.
            literal.push((INHERITED.to_owned(), Node::Scalar("true".into())));
            let password = definition.word("of").map(str::to_owned);
            *definition = Node::Object(literal);
            if let Some(password) = password.and_then(|name| definitions.field_mut(&name)) {
                password.set_setting(INHERITED, Node::Scalar("true".into()));
            }
        }
        recipe.set_setting("variables", definitions);
        Self::from_source(&source.to_json())
    }
}

fn parse(json: &str) -> Result<Node> {
    let mut problems = Problems::default();
    let node = Node::parse(json, &Path::Root, &mut problems);
    problems.or(node).map_err(|_| {
        Error::invalid("a variable's value is nested too deeply, repeats a key, or is not text")
    })
}

fn of_same_type(given: Node, present: &Node) -> Option<Node> {
    if present.is_null() || given.is_null() || type_name(&given) == type_name(present) {
        return Some(given);
    }
    match (given, present) {
        (Node::Scalar(text), Node::Text(_)) => Some(Node::Text(text)),
        (Node::Text(text), _) => {
            let read = match text.trim() {
                "True" | "TRUE" => parse("true"),
                "False" | "FALSE" => parse("false"),
                json => parse(json),
            };
            read.ok()
                .filter(|value| value.is_null() || type_name(value) == type_name(present))
        }
        _ => None,
    }
}

fn type_name(value: &Node) -> &'static str {
    match value {
        Node::Object(_) => "an object, as JSON",
        Node::List(_) => "a list, as JSON",
        Node::Text(_) => "text",
        Node::Scalar(text) if text == "true" || text == "false" => "`true` or `false`",
        Node::Scalar(_) => "a number",
    }
}
