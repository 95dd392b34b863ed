//! Makes the PostgreSQL function that writes a batch, from `write_batch.sql` and the entities.
//!
//! The function's name holds a digest of its text. So a release that changes it, or that knows
//! another column, gets a function of its own, and running processes keep theirs.

use std::sync::LazyLock;

use sea_orm::{IdenStatic, Iterable};
use setpiece_core::ids::sha256_hex;
use setpiece_core::lifecycle::{JobKind, QueueName};

use super::counters::LaneCounters;
use super::lane::Lane;
use super::listener::CHANNEL;
use super::postgres_records::RECORD_TYPES;
use crate::entity::{call, instance, pool_counters};
use crate::instance_row::may_change;

/// In the function's results, this goes before the names of a lane's columns.
pub const LANE_PREFIX: &str = "lane_";

pub struct WriteFunction {
    pub name: String,
    /// The statements that create the function and its types.
    pub definition: String,
    /// The statement that calls it.
    pub call: String,
    /// The full name of each of the `RECORD_TYPES`.
    pub type_names: Vec<String>,
}

impl WriteFunction {
    pub fn get() -> &'static Self {
        static FUNCTION: LazyLock<WriteFunction> = LazyLock::new(WriteFunction::new);
        &FUNCTION
    }

    fn new() -> Self {
        let unnamed = format!("{}{}", type_definitions(), function_definition());
        let name = format!("setpiece_write_{}", &sha256_hex(&unnamed)[..12]);
        let lane = list(Lane::columns(), |column| {
            format!("(lane_now).{column} AS {LANE_PREFIX}{column}")
        });
        let mut type_names = Vec::new();
        for (record, _) in RECORD_TYPES.iter() {
            type_names.push(format!("{name}_{record}"));
        }
        Self {
            definition: unnamed.replace("{name}", &name),
            call: format!(
                "SELECT is_stored, stale, {lane}, (claimed).* FROM {name}($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"
            ),
            type_names,
            name,
        }
    }
}

fn type_definitions() -> String {
    let mut sql = String::new();
    for (record, fields) in RECORD_TYPES.iter() {
        let fields = list(fields, |(field, sql_type)| format!("{field} {sql_type}"));
        sql.push_str(&format!("CREATE TYPE {{name}}_{record} AS ({fields});\n"));
    }
    sql
}

fn function_definition() -> String {
    let changeable = instance::Column::iter().filter(|column| may_change(*column));
    let parts = [
        (
            "{instance_columns}",
            list(instance::Column::iter(), name_of),
        ),
        ("{call_columns}", list(call::Column::iter(), name_of)),
        (
            "{pool_columns}",
            list(pool_counters::Column::iter(), name_of),
        ),
        ("{lane_columns}", list(Lane::columns(), str::to_owned)),
        (
            "{replace_instance}",
            list(changeable, |column| format!("{0} = n.{0}", column.as_str())),
        ),
        (
            "{add_to_counters}",
            list(LaneCounters::columns(), |column| {
                format!("{column} = lane.{column} + n.{column}")
            }),
        ),
        ("{wake}", (JobKind::Wake as i16).to_string()),
        ("{downs}", (QueueName::Downs as i16).to_string()),
        ("{ups}", (QueueName::Ups as i16).to_string()),
        ("{refills}", (QueueName::Refills as i16).to_string()),
        ("{channel}", CHANNEL.to_owned()),
    ];
    let mut sql = include_str!("write_batch.sql").to_owned();
    for (placeholder, text) in parts {
        sql = sql.replace(placeholder, &text);
    }
    sql
}

fn name_of(column: impl IdenStatic) -> String {
    column.as_str().to_owned()
}

fn list<T>(items: impl IntoIterator<Item = T>, text_of: impl Fn(T) -> String) -> String {
    let texts: Vec<_> = items.into_iter().map(text_of).collect();
    texts.join(", ")
}
