//! Which master keys the database depends on, and moving it to a new one.

use sea_orm::sea_query::Expr;
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, DbBackend, EntityTrait, ModelTrait, QueryFilter,
    QueryOrder, QuerySelect, Value,
};
use sea_orm::{Iterable, PrimaryKeyToColumn};

use super::apps::{lock_lanes, next_version};
use super::entity::{app, call, deployment, instance, lane, master_key, pattern, recipe, snapshot};
use super::{Store, upsert};
use crate::vault::{Cell, Sealed};
use crate::{Error, Refusal, Result};

const BATCH: u64 = 200;

impl Store {
    /// Refuses keys that cannot open all that is stored, or that a running process could not open.
    pub(super) async fn check_keys(&self) -> Result<()> {
        let held = self.vault.key_ids();
        let mut in_use = master_key::Entity::find().all(&self.read().await?).await?;
        let mut adding = None;
        if in_use.iter().all(|key| key.id != held[0]) {
            self.set_clock(&self.read().await?).await?;
            let processes = self.live_processes().await?;
            let db = self.write().await?;
            if db.get_database_backend() == DbBackend::Postgres {
                db.execute_unprepared("LOCK master_key").await?;
            }
            in_use = master_key::Entity::find().all(&db).await?;
            adding = Some((db, processes));
        }
        if let Some(key) = in_use.iter().find(|key| !held.contains(&key.id)) {
            return Err(Error::Setting(format!(
                "the master key does not match this database: it needs the key with id {}, and this one's id is {}. Correct SETPIECE_MASTER_KEY; during a rotation, give the other key in SETPIECE_OTHER_MASTER_KEYS",
                key.id, held[0]
            )));
        }
        if let Some((db, processes)) = adding {
            if let Some(process) = processes
                .iter()
                .find(|process| !process.key_ids.contains(&held[0]))
            {
                return Err(Error::Setting(format!(
                    "the {} on {} (pid {}) does not have the new master key, and could not read what it encrypts. Stop it, or first give it the key in SETPIECE_OTHER_MASTER_KEYS",
                    process.role, process.host, process.pid
                )));
            }
            upsert::<master_key::Entity>(
                &db,
                vec![master_key::Model {
                    id: held[0].clone(),
                }],
                &[master_key::Column::Id],
            )
            .await?;
            db.commit().await?;
        }
        Ok(())
    }

    /// Seals every stored value with the current key, after which the others are not needed.
    /// It can be interrupted and run again.
    pub async fn reseal(&self) -> Result<u64> {
        let current = &self.vault.key_ids()[0];
        self.check_all_seal_with(current).await?;
        let count = [
            self.reseal_column::<app::Entity>(app::Column::Secret, |row| {
                Sealed::APP_SECRET.of(row.id)
            })
            .await?,
            self.reseal_column::<deployment::Entity>(deployment::Column::Endpoint, |row| {
                Sealed::ENDPOINT.of(row.id)
            })
            .await?,
            self.reseal_column::<deployment::Entity>(deployment::Column::Schema, |row| {
                Sealed::SCHEMA.of(row.id)
            })
            .await?,
            self.reseal_column::<pattern::Entity>(pattern::Column::Access, |row| {
                Sealed::PATTERN.of(row.id)
            })
            .await?,
            self.reseal_column::<recipe::Entity>(recipe::Column::Body, |row| {
                Sealed::RECIPE.of(row.id)
            })
            .await?,
            self.reseal_column::<snapshot::Entity>(snapshot::Column::Metadata, |row| {
                Sealed::SNAPSHOT.of(row.id)
            })
            .await?,
            self.reseal_column::<instance::Entity>(instance::Column::Variables, |row| {
                Sealed::VARIABLES.of(row.id.key())
            })
            .await?,
            self.reseal_column::<instance::Entity>(instance::Column::ErrorMessage, |row| {
                Sealed::ERROR.of(row.id.key())
            })
            .await?,
            self.reseal_column::<call::Entity>(call::Column::Outcome, |row| {
                Sealed::CALL.of_part(row.owner_id, row.number)
            })
            .await?,
        ];
        self.check_all_seal_with(current).await?;
        let db = self.write().await?;
        master_key::Entity::delete_many()
            .filter(master_key::Column::Id.ne(current))
            .exec(&db)
            .await?;
        db.commit().await?;
        Ok(count.iter().sum())
    }

    async fn check_all_seal_with(&self, key_id: &str) -> Result<()> {
        match self.live_processes().await?.iter().find(|process| !process.key_ids.starts_with(key_id)) {
            Some(process) => Err(Refusal::Conflict.because(
                "old_key_in_use",
                format!("the {} on {} (pid {}) still encrypts with another key; restart it with the new SETPIECE_MASTER_KEY", process.role, process.host, process.pid),
            )),
            None => Ok(()),
        }
    }

    async fn reseal_column<E: EntityTrait>(
        &self,
        column: E::Column,
        cell: impl Fn(&E::Model) -> Cell,
    ) -> Result<u64> {
        let key: Vec<_> = E::PrimaryKey::iter()
            .map(PrimaryKeyToColumn::into_column)
            .collect();
        let key_of =
            |row: &E::Model| Expr::tuple(key.iter().map(|column| Expr::value(row.get(*column))));
        let key_columns = || Expr::tuple(key.iter().map(|column| Expr::col(*column)));
        let (mut count, mut after) = (0, None);
        loop {
            // With the lanes locked and moved on, no queue writes an old ciphertext back from memory.
            let db = self.write().await?;
            // Apps come first, as in every change to one.
            app::Entity::find()
                .order_by_asc(app::Column::Id)
                .lock_exclusive()
                .all(&db)
                .await?;
            lock_lanes(&db, Condition::all()).await?;
            let rest = Condition::all()
                .add(column.is_not_null())
                .add_option(after.map(|after| sea_orm::ExprTrait::gt(key_columns(), after)));
            let rows = key
                .iter()
                .fold(E::find().filter(rest), |rows, column| {
                    rows.order_by_asc(*column)
                })
                .limit(BATCH)
                .all(&db)
                .await?;
            for row in &rows {
                let Value::Bytes(Some(sealed)) = row.get(column) else {
                    continue;
                };
                if !self.vault.is_current(&sealed) {
                    let resealed = self
                        .vault
                        .seal(cell(row), &self.vault.open(cell(row), &sealed)?);
                    E::update_many()
                        .col_expr(column, Expr::value(resealed))
                        .filter(sea_orm::ExprTrait::eq(key_columns(), key_of(row)))
                        .exec(&db)
                        .await?;
                    count += 1;
                }
            }
            lane::Entity::update_many()
                .col_expr(lane::Column::Version, next_version())
                .exec(&db)
                .await?;
            db.commit().await?;
            match rows.last() {
                Some(last) => after = Some(key_of(last)),
                None => return Ok(count),
            }
        }
    }
}
