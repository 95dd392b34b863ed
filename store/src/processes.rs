//! Leases. Each running process has one, and the database's clock decides when it has lapsed.

use std::time::{Duration, Instant};

use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder};
use setpiece_core::time::millis;
use setpiece_core::{LeaseId, Timestamp};

use crate::database::{Statements, upsert};
use crate::entity::process::{Column, Entity, Model};
use crate::error::Result;
use crate::store::Store;

/// A process that has not renewed its lease for this long is taken for dead.
pub const LEASE: Duration = Duration::from_secs(5);
/// A renewal that takes longer is tried on a new connection.
const RENEWAL_LIMIT: Duration = Duration::from_secs(3);

/// A running process, as its lease describes it.
#[derive(Debug, Clone)]
pub struct Process {
    /// Its lease.
    pub lease: LeaseId,
    /// Which program it is, such as `server` or `worker`.
    pub role: String,
    /// The name of its machine.
    pub host: String,
    /// Its process id there.
    pub pid: i64,
    /// Whether it sends anyone's ups.
    pub works_ups: bool,
    /// Whether it sends anyone's downs.
    pub works_downs: bool,
    /// How many calls it makes at once.
    pub concurrency: i32,
    /// The ids of its master keys, the one that it seals with first.
    pub key_ids: Vec<String>,
    /// When it took the lease.
    pub started_at: Timestamp,
}

/// What an attempt to renew a lease has found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LeaseState {
    /// The lease is good for a while longer.
    Renewed,
    /// Another process has ended it, taking this one for dead.
    Ended,
}

impl Store {
    /// Gives a process its lease, and tells the others that it is there.
    pub async fn take_lease(&self, process: &Process) -> Result<()> {
        let row = Model {
            id: process.lease.0,
            role: process.role.clone(),
            host: process.host.clone(),
            pid: process.pid,
            works_ups: process.works_ups,
            works_downs: process.works_downs,
            concurrency: process.concurrency,
            key_ids: process.key_ids.join(" "),
            started_at: process.started_at.as_millis(),
            renewed_at: self.now().as_millis(),
        };
        upsert::<Entity>(&self.db.write_lease(), vec![row], &[Column::RenewedAt]).await?;
        if self.db.postgres().is_some() {
            self.db
                .write_lease()
                .execute_unprepared("NOTIFY setpiece")
                .await?;
        }
        Ok(())
    }

    /// Renews a lease, and corrects this process's clock by the database's.
    pub async fn renew_lease(&self, lease: LeaseId) -> Result<LeaseState> {
        if self.life_marks.has_marked(lease.0) {
            // No one ends a lease that is marked, so many commands can share a slow disk.
            self.set_clock().await?;
            return Ok(LeaseState::Renewed);
        }
        let asked = Instant::now();
        let renewal = Entity::update_many()
            .col_expr(Column::RenewedAt, self.db.now())
            .filter(Column::Id.eq(lease.0));
        let Some(row) = renewal
            .exec_with_returning(&self.on_lease_connection())
            .await?
            .pop()
        else {
            self.set_clock().await?;
            return Ok(LeaseState::Ended);
        };
        self.clock
            .correct(Timestamp::from_millis(row.renewed_at), asked);
        Ok(LeaseState::Renewed)
    }

    /// Ends a process's own lease.
    pub async fn give_up_lease(&self, lease: LeaseId) -> Result<()> {
        Entity::delete_by_id(lease.0)
            .exec(&self.on_lease_connection())
            .await?;
        Ok(())
    }

    /// Reads every lease, oldest first. One that this call ends is left out.
    pub async fn survey_leases(&self, lapsed: Lapsed) -> Result<Vec<Process>> {
        let now = self.now();
        let mut kept = Vec::new();
        for row in self.leases().await? {
            if lapsed == Lapsed::Keep || self.is_current(&row, now) {
                kept.push(Process::from(row));
            } else {
                self.end_lapsed_lease(&row).await?;
            }
        }
        Ok(kept)
    }

    /// The processes whose lease has not lapsed, oldest first.
    pub async fn live_processes(&self) -> Result<Vec<Process>> {
        let now = self.now();
        let mut rows = self.leases().await?;
        rows.retain(|row| self.is_current(row, now));
        Ok(rows.into_iter().map(Process::from).collect())
    }

    pub(crate) async fn has_lapsed_lease(&self) -> Result<bool> {
        let now = self.now();
        Ok(self
            .leases()
            .await?
            .iter()
            .any(|row| !self.is_current(row, now)))
    }

    async fn leases(&self) -> Result<Vec<Model>> {
        let oldest_first = Entity::find().order_by_asc(Column::StartedAt);
        Ok(oldest_first.all(&self.db.read()).await?)
    }

    /// A renewal that lies far ahead was made before the clock stepped back.
    fn is_current(&self, row: &Model, now: Timestamp) -> bool {
        let renewed_at = Timestamp::from_millis(row.renewed_at);
        (now - LEASE..now + 2 * LEASE).contains(&renewed_at)
            || self.life_marks.is_marked_alive(row.id)
    }

    /// The database's clock has to agree, since this process may not have seen it step yet.
    async fn end_lapsed_lease(&self, row: &Model) -> Result<()> {
        let earliest = self.db.now().sub(millis(LEASE));
        let latest = self.db.now().add(millis(2 * LEASE));
        Entity::delete_by_id(row.id)
            .filter(Column::RenewedAt.eq(row.renewed_at))
            .filter(Expr::col(Column::RenewedAt).not_between(earliest, latest))
            .exec(&self.db.write())
            .await?;
        Ok(())
    }

    fn on_lease_connection(&self) -> Statements<'_> {
        self.db.write_lease().within(RENEWAL_LIMIT)
    }
}

/// What a survey does with leases that have lapsed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lapsed {
    /// It ends them.
    End,
    /// It leaves them, since their processes may only have shared an outage with this one.
    Keep,
}

impl From<Model> for Process {
    fn from(row: Model) -> Self {
        Self {
            lease: LeaseId(row.id),
            role: row.role,
            host: row.host,
            pid: row.pid,
            works_ups: row.works_ups,
            works_downs: row.works_downs,
            concurrency: row.concurrency,
            key_ids: row.key_ids.split(' ').map(str::to_owned).collect(),
            started_at: Timestamp::from_millis(row.started_at),
        }
    }
}
