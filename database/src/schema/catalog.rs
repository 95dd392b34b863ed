//! Reads the schema from the database's catalog, in one round trip.
//!
//! sea-schema is not used. It sends several queries for each table, and does not report what
//! filling needs: a domain's checks, a partition's bounds, or SQLite's checks.
//!
//! Each engine has a file of six queries, whose results have the same columns on all three.

use std::collections::HashMap;

use super::kind::Kind;
use super::model::{Check, Column, ForeignKey, Origin, Schema, Table};
use crate::check::{Term, check_clauses, parse, tokenize};
use crate::error::Result;
use crate::sql::{Cell, Engine, Outcome, Session};

/// A quick query whose result changes whenever the schema does.
pub fn version_query(engine: Engine) -> &'static str {
    match engine {
        Engine::Postgres => include_str!("postgres_version.sql"),
        // MySQL keeps no version, and its catalog is slow to read. It does count statements.
        Engine::MySql => {
            "SHOW GLOBAL STATUS WHERE variable_name IN ('Com_create_table', 'Com_alter_table', \
             'Com_drop_table', 'Com_rename_table', 'Com_create_index', 'Com_drop_index', 'Com_drop_db')"
        }
        Engine::Sqlite => "PRAGMA schema_version",
    }
}

pub async fn read(session: &mut Session, engine: Engine) -> Result<Schema> {
    let queries = match engine {
        Engine::Postgres => include_str!("postgres.sql"),
        Engine::MySql => include_str!("mysql.sql"),
        Engine::Sqlite => include_str!("sqlite.sql"),
    };
    let outcomes = session
        .run("cannot read the schema", &[queries.trim_end().into()])
        .await?;
    let [journal, tables, columns, indexes, foreign_keys, checks]: [Outcome; 6] =
        outcomes.try_into().ok().expect("the file has six queries");

    let mut reader = Reader {
        schema: Schema {
            engine,
            tables: Vec::new(),
            foreign_keys: Vec::new(),
            has_journal: journal.value().is_true(),
        },
        numbers: HashMap::new(),
    };
    for row in &tables.rows {
        reader.add_table(row);
    }
    for row in &columns.rows {
        reader.add_column(row);
    }
    // An index or a foreign key has a row for each of its columns.
    let is_same_object = |a: &Vec<Cell>, b: &Vec<Cell>| a[..2] == b[..2];
    for rows in indexes.rows.chunk_by(is_same_object) {
        reader.add_index(rows);
    }
    for rows in foreign_keys.rows.chunk_by(is_same_object) {
        reader.add_foreign_key(rows);
    }
    for row in &checks.rows {
        reader.add_checks(row);
    }
    Ok(reader.schema)
}

/// Each `add_` method returns `None` for what belongs to no table of the app, such as a view.
struct Reader {
    schema: Schema,
    /// From the catalog's id of a table to its place in the schema.
    numbers: HashMap<String, usize>,
}

fn optional(cell: &Cell) -> Option<String> {
    cell.as_str().map(str::to_owned)
}

/// MySQL and SQLite ignore the case of a column's name.
fn find_column(table: &Table, name: &str) -> Option<usize> {
    let in_any_case = || {
        table
            .columns
            .iter()
            .position(|column| column.name.eq_ignore_ascii_case(name))
    };
    table.column(name).or_else(in_any_case)
}

fn columns_in(term: &Term) -> Vec<usize> {
    let mut columns = Vec::new();
    for part in term.parts() {
        if let Term::Column(column) = part
            && !columns.contains(column)
        {
            columns.push(*column);
        }
    }
    columns
}

impl Reader {
    fn number(&self, id: &Cell) -> Option<usize> {
        self.numbers.get(id.as_str()?).copied()
    }

    fn add_table(&mut self, row: &[Cell]) -> Option<()> {
        let [
            id,
            namespace,
            name,
            model,
            has_triggers,
            is_readable,
            refusal,
            inherited_oid,
        ] = row
        else {
            return None;
        };
        self.numbers
            .insert(id.to_string(), self.schema.tables.len());
        self.schema.tables.push(Table {
            namespace: optional(namespace),
            name: name.to_string(),
            model: model.to_string(),
            may_have_triggers: has_triggers.is_true(),
            is_readable: is_readable.is_true(),
            refusal: optional(refusal),
            inherited_oid: inherited_oid.as_str().and_then(|oid| oid.parse().ok()),
            ..Table::default()
        });
        Some(())
    }

    fn add_column(&mut self, row: &[Cell]) -> Option<()> {
        let [table, name, declared, is_nullable, default, origin, labels] = row else {
            return None;
        };
        let table = self.number(table)?;
        let engine = self.schema.engine;
        let labels = serde_json::from_str(labels.as_str().unwrap_or("[]")).unwrap_or_default();
        let default = optional(default).map(|sql| {
            let term = parse(&tokenize(engine, &sql), &|_| None);
            (sql, term)
        });
        self.schema.tables[table].columns.push(Column {
            name: name.to_string(),
            declared: declared.to_string(),
            kind: Kind::of(engine, &declared.to_string(), labels),
            is_nullable: is_nullable.is_true(),
            default: default.filter(|(_, term)| *term != Term::Null),
            origin: match origin.as_str() {
                Some("serial") => Origin::Serial,
                Some("rowid") => Origin::RowId,
                Some("computed") => Origin::Computed,
                _ => Origin::Plain,
            },
        });
        Some(())
    }

    /// The primary key comes first, so it is the key wherever there is one.
    fn add_index(&mut self, rows: &[Vec<Cell>]) -> Option<()> {
        let [table, _, _, is_unique, is_partial, _] = &rows[0][..] else {
            return None;
        };
        let engine = self.schema.engine;
        let number = self.number(table)?;
        let table = &mut self.schema.tables[number];

        let mut columns = Vec::new();
        let mut is_plain = !is_partial.is_true();
        for (position, row) in rows.iter().enumerate() {
            if let Some(name) = row[2].as_str() {
                let column = find_column(table, name)?;
                columns.push(column);
                if position == 0 && is_plain {
                    table.indexed.push(column);
                }
            } else {
                let tokens = tokenize(engine, row[5].as_str().unwrap_or_default());
                columns.extend(columns_in(&parse(&tokens, &|name| {
                    find_column(table, name)
                })));
                is_plain = false;
            }
        }
        if is_unique.is_true() && !columns.is_empty() {
            let has_no_nulls = columns
                .iter()
                .all(|&column| !table.columns[column].is_nullable);
            if table.key.is_empty() && is_plain && has_no_nulls {
                table.key = columns.clone();
            }
            table.uniques.push(columns);
        }
        Some(())
    }

    fn add_foreign_key(&mut self, rows: &[Vec<Cell>]) -> Option<()> {
        let [child, _, _, parent, _, sets_null] = &rows[0][..] else {
            return None;
        };
        let mut key = ForeignKey {
            child: self.number(child)?,
            parent: self.number(parent)?,
            is_declared: true,
            sets_null: sets_null.is_true(),
            ..ForeignKey::default()
        };
        let parent = &self.schema.tables[key.parent];
        for (position, row) in rows.iter().enumerate() {
            key.columns.push(find_column(
                &self.schema.tables[key.child],
                row[2].as_str()?,
            )?);
            // SQLite names no column where the parent's primary key is meant.
            key.parent_columns.push(match row[4].as_str() {
                Some(name) => find_column(parent, name)?,
                None => *parent.key.get(position)?,
            });
        }
        // Each partition of a table may declare the same key.
        let is_same =
            |other: &ForeignKey| other.parent == key.parent && other.pairs().eq(key.pairs());
        if !self.schema.parent_keys(key.child).any(is_same) {
            self.schema.add_foreign_key(key);
        }
        Some(())
    }

    fn add_checks(&mut self, row: &[Cell]) -> Option<()> {
        let [table, name, definition, domain_column] = row else {
            return None;
        };
        let engine = self.schema.engine;
        let number = self.number(table)?;
        let table = &mut self.schema.tables[number];
        for sql in check_clauses(engine, definition.as_str()?) {
            // A domain's check calls its column `VALUE`.
            let column = |name: &str| match domain_column.as_str() {
                Some(column) if name == "value" => table.column(column),
                Some(_) => None,
                None => find_column(table, name),
            };
            let term = parse(&tokenize(engine, sql), &column);
            // On MariaDB and SQLite, a JSON column is text with this check.
            for part in term.parts() {
                if let Term::Call(function, arguments) = part
                    && function == "json_valid"
                    && let [Term::Column(column)] = arguments[..]
                {
                    table.columns[column].kind = Kind::Json;
                }
            }
            table.checks.push(Check {
                name: optional(name).unwrap_or_default(),
                sql: sql.to_owned(),
                columns: columns_in(&term),
                term,
            });
        }
        Some(())
    }
}
