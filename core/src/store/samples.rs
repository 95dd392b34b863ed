//! The running totals, noted once a minute, so that charts never have to read instances.

use std::collections::BTreeMap;

use sea_orm::sea_query::OnConflict;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use uuid::Uuid;

use super::entity::sample::{ActiveModel, Column, Entity, Model};
use super::{CHUNK, Store, whole};
use crate::clock::{MINUTE, Millis};
use crate::queue::{Tally, Totals};
use crate::{Result, json};

impl Store {
    /// Notes the totals of each app that was used lately, unless this minute has them already.
    pub async fn sample(&self) -> Result<()> {
        let now = self.now();
        let mut scopes = BTreeMap::<Uuid, Tally>::new();
        for lane in self.lanes(None).await? {
            let tally = Tally::of(&lane)?;
            [lane.app_id, Uuid::nil()]
                .into_iter()
                .for_each(|scope| scopes.entry(scope).or_default().merge(&tally));
        }
        let used = scopes
            .into_iter()
            .filter(|(_, tally)| tally.used_at > now - 2 * MINUTE);
        let rows: Vec<_> = used
            .map(|(scope, tally)| Model {
                scope,
                minute: now / MINUTE,
                totals: json::text(&tally.totals),
            })
            .collect();
        for chunk in rows.chunks(CHUNK) {
            let db = self.write().await?;
            let first_wins = OnConflict::columns([Column::Scope, Column::Minute])
                .do_nothing()
                .to_owned();
            Entity::insert_many(chunk.iter().cloned().map(whole::<_, ActiveModel>))
                .on_conflict(first_wins)
                .exec_without_returning(&db)
                .await?;
            db.commit().await?;
        }
        Ok(())
    }

    /// What happened in each of the last `minutes`, with each minute's start, oldest first.
    pub async fn history(
        &self,
        app_id: Option<Uuid>,
        current: &Totals,
        minutes: i64,
    ) -> Result<Vec<(Millis, Totals)>> {
        let last = self.now() / MINUTE;
        let first = last + 1 - minutes;
        let of_scope = || Entity::find().filter(Column::Scope.eq(app_id.unwrap_or_default()));
        let db = self.read().await?;
        let earlier = of_scope()
            .filter(Column::Minute.lte(first))
            .order_by_desc(Column::Minute)
            .one(&db)
            .await?;
        let mut noted = BTreeMap::from([(last + 1, current.clone())]);
        for row in earlier.into_iter().chain(
            of_scope()
                .filter(Column::Minute.between(first + 1, last))
                .all(&db)
                .await?,
        ) {
            noted.insert(row.minute, serde_json::from_str(&row.totals)?);
        }
        let at = |minute| {
            noted
                .range(..=minute)
                .next_back()
                .map(|(_, totals)| totals.clone())
                .unwrap_or_default()
        };
        Ok((first..=last)
            .map(|minute| (minute * MINUTE, at(minute + 1).since(&at(minute))))
            .collect())
    }
}
