//! Finds instances by the start of their id, by their short id, or by the start of their subject.
//!
//! An index on either form of the id would cost each `up` a write at a random place. So ids are
//! read in bulk and compared here.

use std::collections::BTreeSet;

use sea_orm::sea_query::{Expr, ExprTrait, Func, Query};
use sea_orm::{
    ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
};
use setpiece_core::lifecycle::Instance;
use setpiece_core::{AppId, InstanceId, ids};
use uuid::Uuid;

use crate::entity::instance::{Column, Entity};
use crate::error::Result;
use crate::instance_row::from_row;
use crate::selection::Selection;
use crate::store::Store;

/// How many ids one statement reads.
pub const IDS_AT_ONCE: u64 = 10_000;

impl Store {
    /// The ids that match among the newest of the open instances, of the leaks, of the failed
    /// instances and of all, which is where people's searches end. `part` is in lower case.
    pub async fn ids_like(&self, part: &str, app_id: Option<AppId>) -> Result<Vec<InstanceId>> {
        let search = async |selection: Selection| {
            let ids = self.newest_ids(selection.app(app_id)).await;
            ids.map(|ids| matching(&ids, part))
        };
        let (open, leaks, failed, newest) = tokio::try_join!(
            search(Selection::open()),
            search(Selection::leaks()),
            search(Selection::with_error()),
            search(Selection::all()),
        )?;
        let found = BTreeSet::from_iter([open, leaks, failed, newest].concat());
        Ok(found.into_iter().rev().collect())
    }

    /// The same among all instances, whose ids it has to read.
    pub async fn all_ids_like(&self, part: &str, app_id: Option<AppId>) -> Result<Vec<InstanceId>> {
        let mut found = Vec::new();
        let mut cursor = None;
        loop {
            let older = Selection::all().app(app_id).before(cursor);
            let ids = self.newest_ids(older).await?;
            found.extend(matching(&ids, part));
            cursor = ids.iter().min().copied();
            if cursor.is_none() {
                return Ok(found);
            }
        }
    }

    /// Up to `limit` of these apps' instances whose subject is `stem`, or `stem` and then `-` and more.
    pub async fn instances_of_subject(
        &self,
        apps: &[AppId],
        stem: &str,
        limit: u64,
    ) -> Result<Vec<Instance>> {
        let with_dash = format!("{stem}-");
        let length = with_dash.chars().count() as i32;
        let start = Func::cust("substr").args([
            Expr::col(Column::Subject),
            Expr::value(1),
            Expr::value(length),
        ]);
        // The range is for the index. It is wider than need be, since some collations skip a `-`.
        let select = Entity::find()
            .filter(Column::AppId.is_in(apps.iter().map(|id| id.0)))
            .filter(Column::Subject.between(stem.to_owned(), format!("{stem}zzzz")))
            .filter(Column::Subject.eq(stem).or(Expr::expr(start).eq(with_dash)))
            .order_by_desc(Column::AppId)
            .order_by_desc(Column::Subject)
            .order_by_desc(Column::Id);
        let rows = select.limit(limit).all(&self.db.read()).await?;
        rows.into_iter().map(from_row).collect()
    }

    /// The ids come packed into one value, since a row for each takes several times as long.
    async fn newest_ids(&self, selection: Selection) -> Result<Vec<InstanceId>> {
        let newest = Entity::find()
            .select_only()
            .column(Column::Id)
            .filter(selection.0)
            .order_by_desc(Column::Id)
            .limit(IDS_AT_ONCE);
        let packed = match self.db.postgres() {
            Some(_) => "string_agg(uuid_send(id), '')",
            None => "unhex(group_concat(hex(id), ''))",
        };
        let select = Query::select()
            .expr(Expr::cust(packed))
            .from_subquery(newest.into_query(), "newest")
            .take();
        let mut bytes: Option<Vec<u8>> = None;
        if let Some(row) = self.db.read().query_one(&select).await? {
            bytes = row.try_get_by_index(0)?;
        }
        let mut ids = Vec::new();
        for key in bytes.unwrap_or_default().as_chunks().0 {
            ids.push(InstanceId::from_key(Uuid::from_bytes(*key)));
        }
        Ok(ids)
    }
}

fn matching(ids: &[InstanceId], part: &str) -> Vec<InstanceId> {
    let may_be_short_id = part.len() == 8;
    let mut buffer = Uuid::encode_buffer();
    let mut found = Vec::new();
    for id in ids {
        let text = id.public().hyphenated().encode_lower(&mut buffer);
        if text.starts_with(part) || (may_be_short_id && ids::short_id(text) == part) {
            found.push(*id);
        }
    }
    found
}
