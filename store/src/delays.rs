//! Work that should have been done by now.

use sea_orm::sea_query::{Expr, ExprTrait, Func};
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QuerySelect};
use setpiece_core::lifecycle::{JobKind, QueueName};
use setpiece_core::time::millis;
use setpiece_core::{AppId, Timestamp};

use crate::database::upsert;
use crate::entity::instance::{Column, Entity};
use crate::entity::next_sweep;
use crate::error::Result;
use crate::selection::Selection;
use crate::store::Store;

/// How far behind the queue is.
#[derive(Debug, Default)]
pub struct Delays {
    /// When the `up` that has waited longest for a worker was asked for.
    pub oldest_up_at: Option<Timestamp>,
    /// When the oldest teardown that has not ended was asked for.
    pub oldest_teardown_at: Option<Timestamp>,
    /// Since when an instance's time has been over, with no teardown asked for.
    pub oldest_overdue_at: Option<Timestamp>,
    /// How many teardowns have failed and are still being tried.
    pub failing_teardowns: i64,
}

impl Store {
    /// The delays of one app, or of all. It reads every open instance.
    pub async fn delays(&self, app_id: Option<AppId>) -> Result<Delays> {
        let now = self.now();
        let timeout = self.timings.heartbeat_timeout;
        let is_down = Column::Job.eq(JobKind::Down as i16);
        let is_waiting_up = Column::Line.eq(QueueName::Ups as i16);
        let is_failing = is_down.clone().and(Column::Failures.gt(0));
        let mut silent = Selection::silent(now - timeout);
        if self.life_marks.are_used() {
            // An embedded run writes no heartbeats then.
            silent = silent.and(Column::Embedded.eq(false));
        }
        let end_of_silence = Expr::col(Column::HeartbeatAt).add(millis(timeout));
        let figures = Entity::find()
            .select_only()
            .expr_as(
                earliest(is_waiting_up, Expr::col(Column::RequestedAt)),
                "up",
            )
            .expr_as(earliest(is_down, Expr::col(Column::DownAskedAt)), "down")
            .expr_as(
                earliest(Selection::expired(now).0, Expr::col(Column::ExpiresAt)),
                "expired",
            )
            .expr_as(earliest(silent.0, end_of_silence), "silent")
            .expr_as(
                Func::count(Expr::case(is_failing, Expr::col(Column::Id))),
                "failing",
            )
            .filter(Selection::open().app(app_id).0);
        let row = figures.into_tuple().one(&self.db.read()).await?;
        let (up, down, expired, silent, failing_teardowns) = row.unwrap_or_default();
        let time = |millis: Option<i64>| millis.map(Timestamp::from_millis);
        Ok(Delays {
            oldest_up_at: time(up),
            oldest_teardown_at: time(down),
            oldest_overdue_at: [time(expired), time(silent)].into_iter().flatten().min(),
            failing_teardowns,
        })
    }

    /// When a scheduler is expected to sweep next, if one has ever run.
    pub async fn next_sweep_at(&self) -> Result<Option<Timestamp>> {
        let row = next_sweep::Entity::find().one(&self.db.read()).await?;
        Ok(row.map(|row| Timestamp::from_millis(row.due_at)))
    }

    /// Says when a scheduler is going to sweep next, so that it is missed if it does not.
    pub async fn expect_sweep_at(&self, time: Timestamp) -> Result<()> {
        let row = next_sweep::Model {
            id: 0,
            due_at: time.as_millis(),
        };
        upsert::<next_sweep::Entity>(&self.db.write(), vec![row], &[next_sweep::Column::DueAt])
            .await
    }
}

fn earliest(among: impl Into<Condition>, time: Expr) -> Expr {
    Func::min(Expr::case(among.into(), time)).into()
}
