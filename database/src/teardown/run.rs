//! Tears one instance down, or says why that cannot be done yet.

use std::collections::BTreeSet;

use super::remove::remove;
use super::report::{LARGE_TABLE, Teardown, index_advice};
use super::selection::{Reference, Verdict};
use super::walk::Walk;
use crate::error::{Error, Result};
use crate::journal::{self, State};
use crate::schema::Schema;
use crate::sql::Session;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// Its `down` has come.
    Asked,
    /// It was seen to be past its deadline, or going. That may have changed since.
    Swept,
}

#[derive(Default)]
pub struct Outcome {
    pub report: Teardown,
    /// The instances that are gone now. One that was waiting may have gone with the one asked for.
    pub removed: Vec<String>,
    /// Other instances whose teardown is unfinished, and may have been waiting for this one.
    pub going: Vec<String>,
}

pub async fn down(
    session: &mut Session,
    schema: &Schema,
    id: &str,
    reason: Reason,
) -> Result<Outcome> {
    let engine = schema.engine;
    let instance = journal::claim(session, engine, id).await?;
    match instance.state {
        State::Going => {}
        State::Live if reason == Reason::Asked || instance.is_past_deadline => {}
        State::Live | State::Ended => return Ok(Outcome::default()),
        State::New if reason == Reason::Asked => {
            journal::set_ended(session, engine, id).await?;
            return Ok(Outcome::default());
        }
        State::New => {
            session
                .run_one("cannot write to the journal", journal::forget(engine, id))
                .await?;
            return Ok(Outcome::default());
        }
    }

    let walk = Walk::from(session, schema, instance).await?;
    check_nothing_is_in_the_way(schema, &walk)?;
    let mut report = remove(session, schema, &walk.selection).await?;
    let warnings: BTreeSet<String> = walk
        .warnings
        .iter()
        .cloned()
        .chain(missing_indexes(schema, &walk))
        .collect();
    report.warnings = warnings.into_iter().collect();

    let removed: Vec<String> = walk
        .instances
        .into_iter()
        .map(|instance| instance.id)
        .collect();
    let mut statements: Vec<String> = removed
        .iter()
        .map(|id| journal::forget(engine, id))
        .collect();
    statements.push(journal::with_state(engine, &[State::Going]));
    let going = session
        .run("cannot write to the journal", &statements)
        .await?
        .pop()
        .unwrap_or_default();
    Ok(Outcome {
        report,
        removed,
        going: going
            .rows
            .iter()
            .map(|entry| entry[0].to_string())
            .collect(),
    })
}

fn check_nothing_is_in_the_way(schema: &Schema, walk: &Walk<'_>) -> Result<()> {
    let outside = walk.selection.outside_references(schema);
    let describe = |reference: &Reference| {
        let key = &schema.foreign_keys[reference.foreign_key];
        format!(
            "{} requires {} by `{}`",
            reference.child.label(schema),
            walk.selection.rows[reference.parent].row.label(schema),
            schema.tables[key.child].label(&key.columns)
        )
    };
    for reference in &outside {
        if let Verdict::Keep(reason) = reference.verdict {
            return Err(Error::Kept(format!(
                "nothing was deleted, since {} and is kept: {reason}. Point that row elsewhere or delete it, and tear the instance down again",
                describe(reference)
            )));
        }
    }
    for reference in &outside {
        if let Verdict::Wait(other) = &reference.verdict {
            return Err(Error::Waiting(format!(
                "nothing was deleted yet, since {} and is needed by the live instance {other}. The teardown is finished with that one's",
                describe(reference)
            )));
        }
    }

    let selected = walk
        .selection
        .rows
        .iter()
        .map(|selected| selected.row.table);
    for table in selected.chain(outside.iter().map(|reference| reference.child.table)) {
        let table = &schema.tables[table];
        if let Some(reason) = &table.refusal {
            return Err(Error::Kept(format!(
                "nothing was deleted. Setpiece does not write to `{}`, since {reason}",
                table.model
            )));
        }
    }
    Ok(())
}

fn missing_indexes(schema: &Schema, walk: &Walk<'_>) -> Vec<String> {
    let tables: BTreeSet<usize> = walk
        .selection
        .rows
        .iter()
        .map(|selected| selected.row.table)
        .collect();
    let mut advice = Vec::new();
    for key in tables
        .into_iter()
        .flat_map(|table| schema.child_keys(table))
    {
        if walk.instances[0]
            .mark(schema, key.child)
            .is_some_and(|mark| mark.size() > LARGE_TABLE)
        {
            advice.extend(index_advice(schema, key));
        }
    }
    advice
}
