//! The running totals, noted once a minute, so that charts never have to read instances.

use std::collections::BTreeMap;
use std::time::Duration;

use sea_orm::sea_query::OnConflict;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use setpiece_core::{AppId, Timestamp, json};
use uuid::Uuid;

use crate::database::{CHUNK, whole};
use crate::entity::sample::{ActiveModel, Column, Entity, Model};
use crate::error::Result;
use crate::queue::{Lane, Totals};
use crate::store::Store;

const MINUTE_MS: i64 = 60_000;
/// The scope of the totals of all apps together.
const ALL_APPS: Uuid = Uuid::nil();

impl Store {
    /// Notes the totals of each app that was used lately, unless this minute has them already.
    pub async fn sample(&self) -> Result<()> {
        let now = self.now();
        let lanes = self.lanes(None).await?;
        let mut scopes = BTreeMap::<Uuid, Vec<&Lane>>::new();
        for lane in &lanes {
            scopes.entry(lane.app_id.0).or_default().push(lane);
            scopes.entry(ALL_APPS).or_default().push(lane);
        }
        let mut rows = Vec::new();
        for (scope, lanes) in scopes {
            if lanes
                .iter()
                .any(|lane| lane.used_at > now - Duration::from_mins(2))
            {
                rows.push(Model {
                    scope,
                    minute: minute_of(now),
                    totals: json::text(&Lane::sum(lanes).totals),
                });
            }
        }
        for chunk in rows.chunks(CHUNK) {
            let first_wins = OnConflict::columns([Column::Scope, Column::Minute])
                .do_nothing()
                .to_owned();
            Entity::insert_many(chunk.iter().cloned().map(whole::<_, ActiveModel>))
                .on_conflict(first_wins)
                .exec_without_returning(&self.db.write())
                .await?;
        }
        Ok(())
    }

    /// What happened in each of the last `minutes`, with each minute's start, oldest first.
    /// `current` is what the totals are now.
    pub async fn history(
        &self,
        app_id: Option<AppId>,
        current: Totals,
        minutes: i64,
    ) -> Result<Vec<(Timestamp, Totals)>> {
        let last = minute_of(self.now());
        let first = last + 1 - minutes;
        let of_scope = Entity::find().filter(Column::Scope.eq(app_id.map_or(ALL_APPS, |id| id.0)));
        let within = of_scope
            .clone()
            .filter(Column::Minute.between(first + 1, last));
        let before = of_scope
            .filter(Column::Minute.lte(first))
            .order_by_desc(Column::Minute);
        let mut rows = within.all(&self.db.read()).await?;
        rows.extend(before.one(&self.db.read()).await?);

        let mut noted = BTreeMap::from([(last + 1, current)]);
        for row in rows {
            noted.insert(row.minute, serde_json::from_str(&row.totals)?);
        }
        let totals_at = |minute| match noted.range(..=minute).next_back() {
            Some((_, totals)) => *totals,
            None => Totals::default(),
        };
        let mut history = Vec::new();
        for minute in first..=last {
            let start = Timestamp::from_millis(minute * MINUTE_MS);
            history.push((start, totals_at(minute + 1).since(totals_at(minute))));
        }
        Ok(history)
    }

    pub(crate) async fn prune_samples(&self) -> Result<()> {
        let oldest_kept = minute_of(self.now() - Duration::from_hours(48));
        Entity::delete_many()
            .filter(Column::Minute.lt(oldest_kept))
            .exec(&self.db.long_write())
            .await?;
        Ok(())
    }
}

fn minute_of(time: Timestamp) -> i64 {
    time.as_millis() / MINUTE_MS
}
