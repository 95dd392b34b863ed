//! Finds instances by the start of their id, or by their short id.

use std::collections::BTreeSet;

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use setpiece_core::{AppId, InstanceId, ids};
use uuid::Uuid;

use crate::entity::instance::{Column, Entity};
use crate::error::Result;
use crate::selection::Selection;
use crate::store::Store;

/// An index on either form would cost each `up` a write at a random place. So this many of the
/// newest ids are read from each of four indexes, which is where people's searches end.
const SEARCHED: u64 = 10_000;

impl Store {
    /// The ids that match among the open instances, the leaks, the failed instances and the
    /// newest ones. `part` is in lower case.
    pub async fn ids_like(&self, part: &str, app_id: Option<AppId>) -> Result<Vec<InstanceId>> {
        let failed = Selection::all().and(Column::ErrorCode.is_not_null());
        let mut found = BTreeSet::new();
        for selection in [
            Selection::open(),
            Selection::leaks(),
            failed,
            Selection::all(),
        ] {
            let newest = Entity::find()
                .select_only()
                .column(Column::Id)
                .filter(selection.app(app_id).0)
                .order_by_desc(Column::Id)
                .limit(SEARCHED);
            let keys: Vec<Uuid> = newest.into_tuple().all(&self.db.read()).await?;
            for id in keys.into_iter().map(InstanceId::from_key) {
                let text = id.to_string();
                if text.starts_with(part) || (part.len() == 8 && ids::short_id(&text) == part) {
                    found.insert(id);
                }
            }
        }
        Ok(found.into_iter().rev().collect())
    }
}
