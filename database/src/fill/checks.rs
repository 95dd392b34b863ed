//! Changes the values that the recipe left open, until the row passes its table's checks.

use super::candidates::{Hints, candidates};
use super::plan::{Plan, Source};
use super::values::{Generator, Seed};
use crate::check::{Term, Value, evaluate};
use crate::error::{Error, Result};
use crate::schema::{Check, Column, Kind, Origin, Schema};
use crate::sql::Cell;

/// The search for one check gives up after this many combinations.
const MOST_TRIES: usize = 50_000;

pub fn satisfy_checks(schema: &Schema, seed: &Seed<'_>, plan: &mut Plan, row: usize) -> Result<()> {
    let table = &schema.tables[plan.rows[row].table];
    if table.checks.is_empty() {
        return Ok(());
    }
    let mut values = Vec::new();
    for (number, column) in table.columns.iter().enumerate() {
        values.push(match plan.known(row, number) {
            Some(cell) => value_of_cell(column, cell),
            None => value_of(column, &plan.rows[row].sources[number]),
        });
    }

    for check in &table.checks {
        if !evaluate(&check.term, &values).is_false() {
            continue;
        }
        let mut search = Search {
            rules: vec![check],
            choices: Vec::new(),
            picked: Vec::new(),
            values: values.clone(),
            tries: 0,
        };
        search.rules.extend(
            table
                .checks
                .iter()
                .filter(|other| !evaluate(&other.term, &values).is_false()),
        );
        for &column in &check.columns {
            let sources = options(schema, seed, plan, (row, column), &values);
            if !sources.is_empty() {
                let with_value = |source| (value_of(&table.columns[column], &source), source);
                search
                    .choices
                    .push((column, sources.into_iter().map(with_value).collect()));
            }
        }
        // Where the recipe gave every value, the database has the last word.
        if search.choices.is_empty() {
            continue;
        }
        // The fewer values change, the more of the schema's defaults stay.
        if !(1..=search.choices.len()).any(|changes| search.run(0, changes)) {
            let columns: Vec<usize> = search.choices.iter().map(|(column, _)| *column).collect();
            let name = if check.name.is_empty() {
                String::new()
            } else {
                format!(" `{}`", check.name)
            };
            return Err(Error::Recipe(format!(
                "`{}`: found no value for `{}` that passes the check{name}: {}. Give one in the recipe",
                plan.rows[row].place,
                table.label(&columns),
                check.sql
            )));
        }
        values = search.values;
        for (column, source) in search.picked {
            plan.rows[row].sources[column] = source;
        }
    }
    Ok(())
}

/// What else one column of a row could be. It is empty if the column is not free to change.
fn options(
    schema: &Schema,
    seed: &Seed<'_>,
    plan: &Plan,
    (row, column): (usize, usize),
    values: &[Value],
) -> Vec<Source> {
    let row = &plan.rows[row];
    let table = &schema.tables[row.table];
    let definition = &table.columns[column];
    let source = &row.sources[column];
    if definition.origin != Origin::Plain
        || !matches!(
            source,
            Source::Unset | Source::Filled(_) | Source::Generated(_)
        )
    {
        return Vec::new();
    }
    if schema.is_in_foreign_key(row.table, column) {
        return if *source == Source::Unset {
            vec![Source::NeedsParent]
        } else {
            Vec::new()
        };
    }
    let generator = Generator::new(seed, schema.engine, table, column, row.ordinal);
    let is_unique = table.is_unique(column);
    let mut sources = Vec::new();
    sources.extend(if is_unique {
        generator.distinct()
    } else {
        generator.plain()
    });
    sources.extend(candidates(
        &generator,
        &Hints::gather(&table.checks, column, values),
        is_unique,
    ));
    if definition.is_nullable {
        sources.push(Source::Filled(Cell::Null));
    }
    sources
}

struct Search<'a> {
    /// The check to satisfy, and those that must go on passing.
    rules: Vec<&'a Check>,
    choices: Vec<(usize, Vec<(Value, Source)>)>,
    picked: Vec<(usize, Source)>,
    values: Vec<Value>,
    tries: usize,
}

impl Search<'_> {
    /// Tries to change that many more columns, among the choices from `first` on.
    fn run(&mut self, first: usize, changes: usize) -> bool {
        if changes == 0 {
            self.tries += 1;
            return !self
                .rules
                .iter()
                .any(|check| evaluate(&check.term, &self.values).is_false());
        }
        for place in first..self.choices.len() {
            let (column, options) = self.choices[place].clone();
            let before = self.values[column].clone();
            for (value, source) in options {
                if self.tries > MOST_TRIES {
                    return false;
                }
                self.values[column] = value;
                if self.run(place + 1, changes - 1) {
                    self.picked.push((column, source));
                    return true;
                }
            }
            self.values[column] = before;
        }
        false
    }
}

fn value_of(column: &Column, source: &Source) -> Value {
    match (source, &column.default) {
        (Source::Given(cell) | Source::Filled(cell) | Source::Generated(cell), _) => {
            value_of_cell(column, cell)
        }
        (Source::Unset, _) if column.origin == Origin::Computed => Value::Unknown,
        (Source::Unset, None) if column.origin == Origin::Plain => Value::Null,
        (Source::Unset, Some((_, Term::Text(text)))) => value_of_cell(column, &Cell::text(text)),
        (Source::Unset, Some((_, Term::Number(number)))) => Value::Number(*number),
        // The clock's time matters to a check such as `ends_at > created_at`.
        (Source::Unset, Some(_)) if column.kind.is_temporal() && column.kind != Kind::Time => {
            Value::Text(chrono::Utc::now().naive_utc().to_string())
        }
        _ => Value::Present,
    }
}

fn value_of_cell(column: &Column, cell: &Cell) -> Value {
    match cell {
        Cell::Null => Value::Null,
        // Only the length of bytes is ever checked.
        Cell::Bytes(bytes) => Value::Text("b".repeat(bytes.len())),
        _ if column.kind == Kind::Boolean => cell.is_true().into(),
        Cell::Number(text) | Cell::Text(text) => match text.parse() {
            Ok(number) if column.kind.is_numeric() => Value::Number(number),
            _ => Value::Text(text.clone()),
        },
    }
}
