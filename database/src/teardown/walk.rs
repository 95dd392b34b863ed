//! Walks from an instance's rows down their foreign keys, and decides each row that it meets.

use std::collections::{BTreeSet, HashMap};

use super::own_rows::own_rows;
use super::selection::{Reference, Selection, Verdict};
use crate::error::Result;
use crate::journal::{self, Instance, Mark, Ownership, State};
use crate::rows::{self, Reading, Related, Row, RowId};
use crate::schema::{ForeignKey, Schema};
use crate::sql::Session;

pub struct Walk<'a> {
    schema: &'a Schema,
    /// The instance that is torn down, and those whose unfinished teardown it had to take on.
    pub instances: Vec<Instance>,
    pub selection: Selection,
    pub warnings: Vec<String>,
    /// For an instance and a table, whether a row that its mark noted has gone.
    lost_rows: HashMap<(usize, usize), bool>,
}

impl<'a> Walk<'a> {
    /// Each selected row is locked before its children are read, so no child can be missed.
    pub async fn from(
        session: &mut Session,
        schema: &'a Schema,
        instance: Instance,
    ) -> Result<Self> {
        let mut walk = Self {
            schema,
            instances: Vec::new(),
            selection: Selection::default(),
            warnings: Vec::new(),
            lost_rows: HashMap::new(),
        };
        walk.add_instance(session, instance).await?;
        let mut visited = 0;
        while visited < walk.selection.rows.len() {
            let first = std::mem::replace(&mut visited, walk.selection.rows.len());
            walk.visit_children(session, first).await?;
            if visited == walk.selection.rows.len() {
                walk.add_owned_parents(session).await?;
            }
        }
        Ok(walk)
    }

    async fn add_instance(&mut self, session: &mut Session, instance: Instance) -> Result<()> {
        for own in own_rows(session, self.schema, &instance, &mut self.warnings).await? {
            self.selection
                .add(self.schema, own.row, self.instances.len(), own.copies);
        }
        self.instances.push(instance);
        Ok(())
    }

    fn rows_from(&self, first: usize) -> Vec<Row> {
        self.selection.rows[first..]
            .iter()
            .map(|selected| selected.row.clone())
            .collect()
    }

    /// The other instances that each row belongs to, or hangs on by required keys.
    async fn other_owners(
        &self,
        session: &mut Session,
        related: &[Related],
    ) -> Result<Vec<Ownership>> {
        let rows: Vec<Row> = related.iter().map(|related| related.row.clone()).collect();
        let is_required = |key: &ForeignKey| self.schema.is_required(key);
        let known = |id: &RowId| self.selection.place(id).map(|_| BTreeSet::new());
        let mut ownerships =
            journal::ownership(session, self.schema, &rows, &is_required, &known).await?;
        for ownership in &mut ownerships {
            ownership
                .owners
                .retain(|owner| self.instances.iter().all(|own| own.id != owner.instance));
        }
        Ok(ownerships)
    }

    async fn visit_children(&mut self, session: &mut Session, first: usize) -> Result<()> {
        let schema = self.schema;
        let children =
            rows::children(session, schema, &self.rows_from(first), Reading::Locking).await?;
        let ownerships = self.other_owners(session, &children).await?;
        let mut copies: HashMap<(usize, RowId), usize> = HashMap::new();
        let mut to_join = BTreeSet::new();

        for (child, ownership) in children.into_iter().zip(ownerships) {
            let key = &schema.foreign_keys[child.foreign_key];
            let parent = first + child.given;
            let instance = self.selection.rows[parent].instance;
            let is_selected = self.selection.place(&child.row.id(schema)).is_some();
            let reason_to_keep = if is_selected {
                None
            } else {
                self.reason_to_keep(session, instance, key, &child.row)
                    .await?
            };
            let verdict = decide(schema, key, &ownership, reason_to_keep);
            match verdict {
                Verdict::Delete => {
                    let count = copies
                        .entry((child.foreign_key, child.row.id(schema)))
                        .or_default();
                    *count += 1;
                    self.selection
                        .add(schema, child.row.clone(), instance, *count);
                }
                // An instance that is going may be able to delete what this one may not.
                Verdict::Keep(_) => {
                    to_join.extend(ownership.owners.into_iter().map(|owner| owner.instance))
                }
                Verdict::SetNull | Verdict::Wait(_) => {}
            }
            self.selection.references.push(Reference {
                child: child.row,
                foreign_key: child.foreign_key,
                parent,
                verdict,
            });
        }
        for id in to_join {
            let instance = journal::claim(session, schema.engine, &id).await?;
            self.add_instance(session, instance).await?;
        }
        Ok(())
    }

    /// Why the row counts as older, if it does.
    async fn reason_to_keep(
        &mut self,
        session: &mut Session,
        instance: usize,
        key: &ForeignKey,
        row: &Row,
    ) -> Result<Option<&'static str>> {
        let schema = self.schema;
        let mark = match self.instances[instance].mark(schema, row.table) {
            None => {
                return Ok(Some(
                    "its table was not tied to the instance's rows at `up`, so it may be older",
                ));
            }
            Some(Mark::TooMany) => {
                return Ok(Some(
                    "its table has over 100,000 rows and no serial key, so it may be older",
                ));
            }
            Some(mark) if mark.is_older(schema, row) => {
                return Ok(Some("it was there before the instance"));
            }
            Some(mark) => mark,
        };

        // Where the foreign key is part of a row's identity, an older row that was pointed at this
        // one looks new. What gives it away is that its old identity has gone.
        let identity = schema.tables[row.table].identity();
        let may_be_repointed =
            key.child == row.table && key.columns.iter().any(|column| identity.contains(column));
        if !may_be_repointed
            || !matches!(
                mark,
                Mark::Keys {
                    is_settled: true,
                    ..
                }
            )
        {
            return Ok(None);
        }
        let place = (instance, row.table);
        let has_lost_rows = match self.lost_rows.get(&place) {
            Some(known) => *known,
            None => {
                mark.has_lost_rows(&journal::take_marks(session, schema, &[row.table]).await?[0])
            }
        };
        self.lost_rows.insert(place, has_lost_rows);
        Ok(has_lost_rows
            .then_some("an older row of its table has gone or changed, and this may be that one"))
    }

    /// Selects what `teardown.owns` points at, unless it is older, another's, or still referred to.
    async fn add_owned_parents(&mut self, session: &mut Session) -> Result<()> {
        let schema = self.schema;
        let mut owned = rows::parents(
            session,
            schema,
            &self.rows_from(0),
            &|key| key.owns_parent,
            Reading::Locking,
        )
        .await?;
        owned.retain(|parent| self.selection.place(&parent.row.id(schema)).is_none());
        let ownerships = self.other_owners(session, &owned).await?;
        let rows: Vec<Row> = owned.iter().map(|parent| parent.row.clone()).collect();
        let mut still_referred_to = BTreeSet::new();
        for child in rows::children(session, schema, &rows, Reading::Plain).await? {
            if self.selection.place(&child.row.id(schema)).is_none() {
                still_referred_to.insert(child.given);
            }
        }

        for (place, (parent, ownership)) in owned.into_iter().zip(ownerships).enumerate() {
            let instance = self.selection.rows[parent.given].instance;
            let mark = self.instances[instance].mark(schema, parent.row.table);
            let is_new = mark.is_some_and(|mark| !mark.is_older(schema, &parent.row));
            if is_new && ownership.owners.is_empty() && !still_referred_to.contains(&place) {
                self.selection.add(schema, parent.row, instance, 1);
            }
        }
        Ok(())
    }
}

/// The manual's table of rules. The first line that fits decides.
fn decide(
    schema: &Schema,
    key: &ForeignKey,
    ownership: &Ownership,
    reason_to_keep: Option<&'static str>,
) -> Verdict {
    let may_be_null = !schema.is_required(key);
    if may_be_null && (!ownership.owners.is_empty() || reason_to_keep.is_some() || key.sets_null) {
        return Verdict::SetNull;
    }
    if let Some(owner) = ownership
        .owners
        .iter()
        .find(|owner| owner.state == State::Live)
    {
        return Verdict::Wait(owner.instance.clone());
    }
    if ownership.is_noted && !ownership.owners.is_empty() {
        return Verdict::Keep(
            "another instance noted its key, and it may not be that one's row any more",
        );
    }
    reason_to_keep.map_or(Verdict::Delete, Verdict::Keep)
}
