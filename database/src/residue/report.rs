//! The result of a residue check, as data and as text.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use crate::settings::TeardownSettings;

/// The rows that a run added to the database, and that are still there.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Residue {
    /// The tables that have any, by name.
    pub tables: Vec<TableResidue>,
    /// Why the counts may be wrong. It is empty if they are sure.
    pub unsure: Vec<String>,
    /// Lines for the project file's `teardown` that would deal with these rows.
    pub suggested: TeardownSettings,
}

/// One table's residue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TableResidue {
    /// The table's name.
    pub table: String,
    /// How many rows are left in it.
    pub rows: u64,
    /// The foreign keys that lead to it, each like `orders.user_id -> users.id`.
    pub foreign_keys: Vec<String>,
}

impl Residue {
    /// Whether no row was found.
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    /// Whether nothing else can have added or hidden rows.
    pub fn is_sure(&self) -> bool {
        self.unsure.is_empty()
    }

    /// How many rows are left in all.
    pub fn rows(&self) -> u64 {
        self.tables.iter().map(|table| table.rows).sum()
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Quotes a name if YAML would read it as something else.
fn yaml(name: &str) -> String {
    let is_plain = name
        .chars()
        .all(|character| character.is_alphanumeric() || "_.".contains(character));
    if is_plain {
        name.to_owned()
    } else {
        serde_json::Value::from(name).to_string()
    }
}

/// It has several lines, and no line break at its end.
impl Display for Residue {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            write!(out, "No residue.")?;
        } else {
            write!(
                out,
                "Residue: {} in {}.",
                counted(self.rows(), "row"),
                counted(self.tables.len() as u64, "table")
            )?;
        }
        for table in &self.tables {
            write!(out, "\n  {}: {}", table.table, counted(table.rows, "row"))?;
            if !table.foreign_keys.is_empty() {
                write!(out, " ({})", table.foreign_keys.join(", "))?;
            }
        }
        for reason in &self.unsure {
            write!(out, "\nThis is unsure: {reason}.")?;
        }

        if self.suggested == TeardownSettings::default() {
            return Ok(());
        }
        write!(
            out,
            "\nIf they fit your app, add these lines to setpiece.yaml:\n  teardown:"
        )?;
        if !self.suggested.links.is_empty() {
            write!(out, "\n    links:")?;
        }
        for (from, to) in &self.suggested.links {
            write!(out, "\n      {}: {}", yaml(from), yaml(to))?;
        }
        for (setting, names) in [
            ("owns", &self.suggested.owns),
            ("ignore", &self.suggested.ignore),
        ] {
            if !names.is_empty() {
                let names: Vec<String> = names.iter().map(|name| yaml(name)).collect();
                write!(out, "\n    {setting}: [{}]", names.join(", "))?;
            }
        }
        Ok(())
    }
}
