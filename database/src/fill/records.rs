//! Reads the `create` of an `up`: models, fields, aliases and the SDK's own tokens.

use std::collections::HashMap;

use serde_json::{Map, Value};
use setpiece_common::text::{suggest, tokens};

use super::plan::{Plan, Source};
use super::shared_keys::{order_by_given_keys, share_composite_keys};
use crate::error::{Error, Result};
use crate::rows::from_json;
use crate::schema::{Origin, Schema};
use crate::sql::Engine;

const ALIAS: &str = "_alias";

/// The alias, if this value is `{"_ref": alias}`.
pub fn alias_in(value: &Value) -> Option<&str> {
    value.as_object()?.get("_ref")?.as_str()
}

pub fn read_records(schema: &Schema, create: &Map<String, Value>, id: &str) -> Result<Plan> {
    let mut reader = Reader {
        schema,
        id,
        plan: Plan::default(),
        aliases: HashMap::new(),
    };
    let mut records = Vec::new();
    for (model, list) in create {
        let table = schema
            .table(model)
            .ok_or_else(|| Error::Recipe(schema.no_table(model)))?;
        let list = list
            .as_array()
            .ok_or_else(|| problem(model, "it must be a list of records"))?;
        for (index, record) in list.iter().enumerate() {
            let place = format!("{model}[{index}]");
            let record = record
                .as_object()
                .ok_or_else(|| problem(&place, "a record must be an object"))?;
            let row = reader
                .plan
                .add(table, schema.tables[table].columns.len(), place.clone());
            if let Some(alias) = record.get(ALIAS) {
                let alias = alias
                    .as_str()
                    .ok_or_else(|| problem(&place, "its `_alias` must be a string"))?;
                if reader.aliases.insert(alias, row).is_some() {
                    return Err(problem(
                        &place,
                        &format!("the alias `{alias}` is used twice"),
                    ));
                }
            }
            records.push(record);
        }
    }

    for (row, record) in records.iter().enumerate() {
        for (field, value) in record.iter().filter(|(field, _)| *field != ALIAS) {
            let read = reader.read_field(row, field, value);
            read.map_err(|why| problem(&format!("{}.{field}", reader.plan.rows[row].place), &why))?;
        }
    }
    let mut plan = reader.plan;
    plan.record_count = records.len();
    order_by_given_keys(schema, &mut plan);
    for row in 0..plan.record_count {
        share_composite_keys(schema, &mut plan, row);
    }
    Ok(plan)
}

fn problem(place: &str, why: &str) -> Error {
    Error::Recipe(format!("`{place}`: {why}"))
}

struct Reader<'a> {
    schema: &'a Schema,
    id: &'a str,
    plan: Plan,
    aliases: HashMap<&'a str, usize>,
}

impl Reader<'_> {
    fn read_field(&mut self, row: usize, field: &str, value: &Value) -> Result<(), String> {
        let table = &self.schema.tables[self.plan.rows[row].table];
        let column = table.column(field).ok_or_else(|| table.no_column(field))?;
        if table.columns[column].origin == Origin::Computed {
            return Err("the database computes this column, so it cannot be given".into());
        }
        self.plan.rows[row].sources[column] = if let Some(alias) = alias_in(value) {
            self.reference(row, column, alias)?
        } else {
            let mut value = value.clone();
            let has_references = self.expand(&mut value, self.plan.rows[row].ordinal as usize)?;
            if has_references {
                Source::Document(value)
            } else {
                Source::Given(from_json(
                    self.schema.engine,
                    &table.columns[column].kind,
                    &value,
                ))
            }
        };
        Ok(())
    }

    fn aliased(&self, alias: &str) -> Result<usize, String> {
        let hint = || suggest(alias, self.aliases.keys().copied());
        self.aliases
            .get(alias)
            .copied()
            .ok_or_else(|| format!("no record has the alias `{alias}`{}", hint()))
    }

    /// A `_ref` stands for the column that the foreign key names, or else for the record's key.
    fn reference(&self, row: usize, column: usize, alias: &str) -> Result<Source, String> {
        let parent = self.aliased(alias)?;
        let parent_table = self.plan.rows[parent].table;
        let mut expected = None;
        for key in self.schema.parent_keys(self.plan.rows[row].table) {
            if let Some((_, parent_column)) = key.pairs().find(|pair| pair.0 == column) {
                if key.parent == parent_table {
                    return Ok(Source::Reference {
                        row: parent,
                        column: parent_column,
                    });
                }
                expected = Some(key.parent);
            }
        }
        let key = self.key_of(parent, alias)?;
        // The record may share its key with a row of the expected table, as a subtype does.
        if let Some(expected) = expected
            && !self.schema.is_in_foreign_key(parent_table, key)
        {
            let [expected, found] =
                [expected, parent_table].map(|table| &self.schema.tables[table].model);
            return Err(format!(
                "this column refers to `{expected}`, but `{alias}` is a record of `{found}`"
            ));
        }
        Ok(Source::Reference {
            row: parent,
            column: key,
        })
    }

    fn key_of(&self, row: usize, alias: &str) -> Result<usize, String> {
        let table = &self.schema.tables[self.plan.rows[row].table];
        match table.key[..] {
            [only] => Ok(only),
            _ => table.column("id").ok_or_else(|| {
                format!(
                    "`{alias}` cannot be referred to here, since `{}` has no key of one column",
                    table.model
                )
            }),
        }
    }

    /// Replaces tokens at any depth, and says whether there is a `_ref` inside.
    fn expand(&mut self, value: &mut Value, index: usize) -> Result<bool, String> {
        if let Some(alias) = alias_in(value) {
            let row = self.aliased(alias)?;
            self.plan
                .document_references
                .insert(alias.to_owned(), (row, self.key_of(row, alias)?));
            return Ok(true);
        }
        let mut has_references = false;
        match value {
            Value::String(text) if text.contains('\0') && self.schema.engine != Engine::MySql => {
                return Err("text cannot hold the character U+0000".into());
            }
            Value::String(text) => *text = replace_tokens(text, self.id, index),
            Value::Array(items) => {
                for item in items {
                    has_references |= self.expand(item, index)?;
                }
            }
            Value::Object(fields) => {
                for item in fields.values_mut() {
                    has_references |= self.expand(item, index)?;
                }
            }
            _ => {}
        }
        Ok(has_references)
    }
}

/// Anything else in double braces is a variable's value, and stays as it is.
fn replace_tokens(text: &str, id: &str, index: usize) -> String {
    let mut replaced = String::new();
    let mut copied = 0;
    for (place, token) in tokens(text) {
        let choices = token
            .strip_prefix("cycle(")
            .and_then(|rest| rest.strip_suffix(')'));
        let value = match (token, choices) {
            ("index", _) => index.to_string(),
            ("testRunId", _) => id.to_owned(),
            (_, Some(choices)) => {
                let choices: Vec<&str> = choices.split(',').collect();
                choices[index % choices.len()]
                    .trim()
                    .trim_matches(['"', '\''])
                    .to_owned()
            }
            _ => continue,
        };
        replaced.push_str(&text[copied..place.start]);
        replaced.push_str(&value);
        copied = place.end;
    }
    replaced + &text[copied..]
}
