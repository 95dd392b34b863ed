//! `_count`: copies of a record, their aliases, and references to them.

use foldhash::HashMap;
use setpiece_common::text::tokens;

use super::aliases::{Alias, copy_name, split_copy_name};
use super::node::Node;
use super::problems::{Path, Problems};
use super::strategy::literal_value;
use crate::limits;

const COUNT: &str = "_count";

/// How many copies each record of a recipe has.
#[derive(Default)]
pub struct Copies<'a> {
    /// By the places of the model and of the record. A record with no `_count` is not here.
    counts: HashMap<(usize, usize), usize>,
    /// By alias.
    lists: HashMap<&'a str, usize>,
    /// The variables that counts are taken from.
    pub variables: Vec<&'a str>,
    /// How many records the copies add, and about how many bytes.
    pub added_records: usize,
    pub added_bytes: usize,
    /// How many records have a `_count` of 0.
    pub never_made: usize,
}

/// How many of the copies to make.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// One of each, so that every record keeps its place and a problem is reported once.
    First,
    All,
}

impl<'a> Copies<'a> {
    pub fn read(recipe: &'a Node, create_path: &Path, problems: &mut Problems) -> Self {
        let mut copies = Self::default();
        let models = recipe.setting("create").map_or(&[][..], Node::entries);
        for (model_place, (model, records)) in models.iter().enumerate() {
            for (place, record) in records.items().iter().enumerate() {
                let Some(written) = record.field(COUNT) else {
                    continue;
                };
                let count = copies.count(written, recipe).unwrap_or_else(|message| {
                    problems.add(create_path.key(model).index(place).key(COUNT), message);
                    1
                });
                copies.counts.insert((model_place, place), count);
                if let Some(alias) = record.field("_alias").and_then(Node::as_text) {
                    copies.lists.insert(alias, count);
                }
                let added = count.saturating_sub(1);
                copies.added_records += added;
                copies.never_made += usize::from(count == 0);
                copies.added_bytes += added * record.to_json().len();
            }
        }
        copies
    }

    fn count(&mut self, mut written: &'a Node, recipe: &'a Node) -> Result<usize, String> {
        if let Some(text) = written.as_text()
            && let Some((range, name)) = tokens(text).next()
            && range.len() == text.len()
        {
            self.variables.push(name);
            let definition = recipe.setting("variables").and_then(|all| all.field(name));
            written = definition
                .and_then(literal_value)
                .ok_or_else(|| format!("`{{{{{name}}}}}` must be a `literal` variable"))?;
        }
        let (Node::Scalar(text) | Node::Text(text)) = written else {
            return Err("must be a whole number".into());
        };
        match text.trim().parse() {
            Ok(count) if count <= limits::RECORDS_PER_RECIPE => Ok(count),
            _ => Err(format!(
                "must be a whole number from 0 to {}, which is the limit of records",
                limits::RECORDS_PER_RECIPE
            )),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    /// Each alias, with the places that its records have once all copies are made.
    pub fn aliases(&self, create: &Node) -> Vec<Alias> {
        let mut aliases = Vec::new();
        for (model_place, (model, records)) in create.entries().iter().enumerate() {
            let mut first = 0;
            for (place, record) in records.items().iter().enumerate() {
                let copies = self.counts.get(&(model_place, place)).copied();
                if let Some(name) = record.field("_alias").and_then(Node::as_text) {
                    aliases.push(Alias {
                        name: name.to_owned(),
                        model: model.clone(),
                        first,
                        copies,
                    });
                }
                first += copies.unwrap_or(1);
            }
        }
        aliases
    }

    /// `create` with plain records in place of those that have a `_count`.
    pub fn expand(
        &self,
        create: &Node,
        extent: Extent,
        create_path: &Path,
        problems: &mut Problems,
    ) -> Node {
        let mut models = Vec::new();
        for (model_place, (model, records)) in create.entries().iter().enumerate() {
            let Node::List(records) = records else {
                models.push((model.clone(), records.clone()));
                continue;
            };
            let model_path = create_path.key(model);
            let mut expanded = Vec::new();
            for (place, record) in records.iter().enumerate() {
                let count = self.counts.get(&(model_place, place)).copied();
                let made = match extent {
                    Extent::First => 1,
                    Extent::All => count.unwrap_or(1),
                };
                for number in 0..made {
                    let copy = OneCopy {
                        number,
                        count,
                        extent,
                    };
                    expanded.push(self.make(record, copy, &model_path.index(place), problems));
                }
            }
            models.push((model.clone(), Node::List(expanded)));
        }
        Node::Object(models)
    }

    fn make(&self, record: &Node, copy: OneCopy, path: &Path, problems: &mut Problems) -> Node {
        let mut record = record.clone();
        if copy.count.is_some() {
            record.remove(COUNT);
            if let Some(Node::Text(alias)) = record.field_mut("_alias") {
                *alias = copy_name(alias, copy.number);
            }
        }
        record.walk_mut(path, &mut |node, path| {
            if let Some(Node::Text(alias)) = node.field_mut("_ref") {
                match self.target(alias, copy) {
                    Ok(Some(target)) => *alias = target,
                    Ok(None) => {}
                    Err(message) => {
                        problems.add(path.key("_ref"), message);
                        *node = Node::null();
                    }
                }
            }
        });
        record
    }

    /// The copy that a reference means, if it refers to a record that has a `_count`.
    fn target(&self, alias: &str, from: OneCopy) -> Result<Option<String>, String> {
        let (list, chosen) = match split_copy_name(alias) {
            Some((list, number)) => (list, Some(number)),
            None => (alias, None),
        };
        let Some(&count) = self.lists.get(list) else {
            return Ok(None);
        };
        let number = match chosen {
            // A record with no copies is never sent, so what it refers to need not exist.
            _ if from.count == Some(0) => 0,
            Some(number) if number < count => number,
            None if from.count.is_some() && count > 0 => from.number % count,
            None if count > 0 => {
                return Err(format!(
                    "`{list}` has a `_count`, so name one of its records, such as `{list}[0]`"
                ));
            }
            _ => return Err(format!("there is no `{alias}`: its `_count` is {count}")),
        };
        Ok(Some(match from.extent {
            Extent::First => copy_name(list, 0),
            Extent::All => copy_name(list, number),
        }))
    }
}

/// One of the records that are made from a written one.
#[derive(Clone, Copy)]
struct OneCopy {
    number: usize,
    /// The written record's `_count`, if it has one.
    count: Option<usize>,
    extent: Extent,
}
