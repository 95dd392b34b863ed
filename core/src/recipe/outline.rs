//! A recipe's records and variables as they were written, for showing and for comparing.

use std::collections::BTreeMap;

use serde_json::Value;
use uuid::Uuid;

use super::checked::Recipe;
use crate::json;
use crate::redact::{MASK, Redactor, is_sensitive};
use crate::time::Timestamp;

/// What a recipe holds, before its copies are made and its tokens filled in.
#[derive(Default)]
pub struct Outline {
    /// Its records, in the order in which they were written.
    pub records: Vec<OutlinedRecord>,
    /// Its variables.
    pub variables: Vec<OutlinedVariable>,
    description: String,
    login: Option<String>,
}

/// One record of a recipe.
pub struct OutlinedRecord {
    /// Its model.
    pub model: String,
    /// The name by which other records refer to it.
    pub alias: Option<String>,
    /// Its place among the records of its model, from 1.
    pub number: usize,
    /// Its `_count`.
    pub count: Option<String>,
    /// Its fields, with their values.
    pub fields: Vec<(String, Value)>,
}

/// One variable of a recipe.
pub struct OutlinedVariable {
    /// Its name.
    pub name: String,
    /// Its strategy, such as `faker`.
    pub strategy: String,
    /// Its value, generator or format, or what it is a hash of.
    pub definition: Value,
}

impl Outline {
    /// The outline with its values as they are, of which some may be passwords.
    pub fn of(recipe: &Recipe) -> Self {
        let written = json::lenient(recipe.as_written()).unwrap_or_default();
        let mut outline = Self {
            description: recipe.description.clone(),
            login: recipe.login.clone(),
            ..Self::default()
        };
        for (model, records) in written["create"].as_object().into_iter().flatten() {
            let records = records
                .as_array()
                .map_or(std::slice::from_ref(records), Vec::as_slice);
            for (index, record) in records.iter().enumerate() {
                let record = OutlinedRecord::read(model, index + 1, record);
                outline.records.push(record);
            }
        }
        for (name, variable) in written["variables"].as_object().into_iter().flatten() {
            let parts = ["value", "generator", "format", "of"];
            let definition = parts.iter().find_map(|part| variable.get(part));
            outline.variables.push(OutlinedVariable {
                name: name.clone(),
                strategy: json::plain(&variable["strategy"]),
                definition: definition.cloned().unwrap_or_default(),
            });
        }
        outline
    }

    /// The outline with whatever looks like a credential masked.
    pub fn masked(recipe: &Recipe) -> Self {
        let values = recipe.values(Uuid::nil(), Timestamp::default());
        let mut redactor = Redactor::default();
        redactor.learn(recipe.payload(&values).as_bytes());
        for password in recipe.passwords(&values) {
            redactor.learn_text(&password);
        }
        let mut outline = Self::of(recipe);
        outline.mask_values(|name, value| {
            if is_sensitive(name) {
                MASK.into()
            } else {
                redactor.json(value)
            }
        });
        outline
    }

    /// The outline with no value at all, but for its tokens and references.
    pub fn without_values(recipe: &Recipe) -> Self {
        let mut outline = Self::of(recipe);
        outline.mask_values(|_, _| MASK.into());
        outline
    }

    fn mask_values(&mut self, mut mask: impl FnMut(&str, Value) -> Value) {
        for record in &mut self.records {
            for (name, value) in &mut record.fields {
                if Self::reference_in(value).is_none() && !is_one_token(value) {
                    *value = mask(name, value.take());
                }
            }
        }
        for variable in &mut self.variables {
            if matches!(variable.strategy.as_str(), "literal" | "derived") {
                variable.definition = mask(&variable.name, variable.definition.take());
            }
        }
    }

    /// The alias that a field's value refers to, if it is a reference.
    pub fn reference_in(value: &Value) -> Option<&str> {
        value.get("_ref")?.as_str()
    }

    /// What was added, changed and removed on the way to `new`, in words that repeat no value.
    pub fn changes_to(&self, new: &Self) -> Vec<String> {
        let (before, after) = (self.parts(), new.parts());
        let mut changes = Vec::new();
        for (part, value) in &after {
            match before.get(part) {
                Some(old) if old == value => {}
                Some(_) => changes.push(format!("{part} was changed")),
                None if part.is_within(&before) => changes.push(format!("{part} was added")),
                None => {}
            }
        }
        for part in before.keys() {
            if !after.contains_key(part) && part.is_within(&after) {
                changes.push(format!("{part} was removed"));
            }
        }
        changes
    }

    fn parts(&self) -> BTreeMap<Part, String> {
        let mut parts = BTreeMap::from([(Part::Description, self.description.clone())]);
        if let Some(login) = &self.login {
            parts.insert(Part::Login, login.clone());
        }
        for record in &self.records {
            let field = |name: &str| Part::Field(record.label(), name.to_owned());
            parts.insert(Part::Record(record.label()), String::new());
            if let Some(count) = &record.count {
                parts.insert(field("_count"), count.clone());
            }
            for (name, value) in &record.fields {
                parts.insert(field(name), value.to_string());
            }
        }
        for variable in &self.variables {
            let definition = format!("{} {}", variable.strategy, variable.definition);
            parts.insert(Part::Variable(variable.name.clone()), definition);
        }
        parts
    }
}

impl OutlinedRecord {
    fn read(model: &str, number: usize, record: &Value) -> Self {
        let mut fields = Vec::new();
        for (name, value) in record.as_object().into_iter().flatten() {
            if name != "_alias" && name != "_count" {
                fields.push((name.clone(), value.clone()));
            }
        }
        Self {
            model: model.to_owned(),
            alias: record.get("_alias").map(json::plain),
            number,
            count: record.get("_count").map(json::plain),
            fields,
        }
    }

    /// Such as `User owner`, or `Order 2` if it has no alias.
    pub fn label(&self) -> String {
        match &self.alias {
            Some(alias) => format!("{} {alias}", self.model),
            None => format!("{} {}", self.model, self.number),
        }
    }
}

/// Something in a recipe that an upload can add, change or remove.
#[derive(PartialEq, Eq, PartialOrd, Ord, strum::Display)]
enum Part {
    #[strum(to_string = "the description")]
    Description,
    #[strum(to_string = "the login")]
    Login,
    #[strum(to_string = "record {0}")]
    Record(String),
    #[strum(to_string = "field {1} of {0}")]
    Field(String, String),
    #[strum(to_string = "variable {0}")]
    Variable(String),
}

impl Part {
    /// The fields of a record that comes or goes as a whole are not listed one by one.
    fn is_within(&self, other: &BTreeMap<Self, String>) -> bool {
        match self {
            Self::Field(record, _) => other.contains_key(&Self::Record(record.clone())),
            _ => true,
        }
    }
}

fn is_one_token(value: &Value) -> bool {
    let inside = value
        .as_str()
        .and_then(|text| text.strip_prefix("{{")?.strip_suffix("}}"));
    inside.is_some_and(|name| !name.contains('}'))
}
