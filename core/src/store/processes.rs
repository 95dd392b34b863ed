//! Leases. The database's clock writes and judges them.

use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ColumnTrait, ConnectionTrait, DbBackend, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder,
};
use uuid::Uuid;

use super::entity::lane;
use super::entity::process::{Column, Entity, Model};
use super::{Store, upsert};
use crate::Result;
use crate::clock::{Millis, SECOND};

/// A process that has not renewed for this long is dead.
pub const LEASE: Millis = 5 * SECOND;

pub struct Survey {
    /// Read before `processes`, so that each holder in them had registered by then.
    pub busy_lanes: Vec<lane::Model>,
    pub processes: Vec<Model>,
    pub lane_count: usize,
}

impl Store {
    pub(crate) async fn register(&self, mut process: Model) -> Result<()> {
        let db = self.write_on(&self.lease).await?;
        process.renewed_at = self.set_clock(&db).await?;
        upsert::<Entity>(&db, vec![process], &[Column::RenewedAt]).await?;
        if db.get_database_backend() == DbBackend::Postgres {
            db.execute_unprepared("NOTIFY setpiece").await?;
        }
        Ok(db.commit().await?)
    }

    /// Returns the database's time, and whether the lease was still there.
    pub(crate) async fn renew(&self, id: Uuid) -> Result<(Millis, bool)> {
        let db = self.write_on(&self.lease).await?;
        let now = self.set_clock(&db).await?;
        let renewed = Entity::update_many()
            .col_expr(Column::RenewedAt, Expr::value(now))
            .filter(Column::Id.eq(id))
            .exec(&db)
            .await?;
        db.commit().await?;
        Ok((now, renewed.rows_affected == 1))
    }

    /// First ends the leases that were last renewed before `reap_before`.
    pub(crate) async fn survey(&self, reap_before: Option<Millis>) -> Result<Survey> {
        let db = self.write_on(&self.lease).await?;
        if let Some(time) = reap_before {
            Entity::delete_many()
                .filter(Column::RenewedAt.lt(time))
                .exec(&db)
                .await?;
        }
        let busy_lanes = lane::Entity::find()
            .filter(lane::Column::Queued.gt(0).or(lane::Column::Running.gt(0)))
            .all(&db)
            .await?;
        let survey = Survey {
            busy_lanes,
            processes: Entity::find().all(&db).await?,
            lane_count: lane::Entity::find().count(&db).await? as usize,
        };
        db.commit().await?;
        Ok(survey)
    }

    pub(crate) async fn deregister(&self, id: Uuid) -> Result<()> {
        let db = self.write_on(&self.lease).await?;
        Entity::delete_by_id(id).exec(&db).await?;
        Ok(db.commit().await?)
    }

    /// Those whose lease has not lapsed, oldest first.
    pub async fn live_processes(&self) -> Result<Vec<Model>> {
        Ok(Entity::find()
            .filter(Column::RenewedAt.gte(self.now() - LEASE))
            .order_by_asc(Column::StartedAt)
            .all(&self.read().await?)
            .await?)
    }

    /// Whether a process ended without giving up its lease.
    pub async fn has_lapsed_lease(&self) -> Result<bool> {
        Ok(Entity::find()
            .filter(Column::RenewedAt.lt(self.now() - LEASE))
            .one(&self.read().await?)
            .await?
            .is_some())
    }
}
