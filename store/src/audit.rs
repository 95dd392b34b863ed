//! The audit log, and each scenario's history. Neither holds a secret, or a value from a recipe.

use std::time::Duration;

use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use setpiece_core::{AppId, Timestamp, json};
use uuid::Uuid;

use crate::caller::Caller;
use crate::database::upsert;
use crate::entity::{audit_entry, scenario_change};
use crate::error::Result;
use crate::store::Store;

/// A year, and the time that a yearly review takes.
const KEPT: Duration = Duration::from_hours(400 * 24);

/// One row of the audit log.
pub type AuditEntry = audit_entry::Model;

/// What one upload did to one scenario.
pub struct ScenarioChange {
    /// The snapshot that the upload went to.
    pub snapshot: String,
    /// When it was made.
    pub at: Timestamp,
    /// Who made it.
    pub actor: String,
    /// Each change, in words.
    pub changes: Vec<String>,
}

impl Store {
    /// Adds an entry to the audit log.
    pub async fn add_audit_entry(
        &self,
        caller: &Caller,
        action: &str,
        app: Option<&str>,
        detail: &str,
    ) -> Result<()> {
        let row = AuditEntry {
            id: self.next_id(),
            at: self.now().as_millis(),
            actor: caller.name.clone(),
            token_id: caller.token_id,
            action: action.to_owned(),
            app: app.map(str::to_owned),
            detail: detail.to_owned(),
        };
        upsert::<audit_entry::Entity>(&self.db.write(), vec![row], &[audit_entry::Column::At]).await
    }

    /// Up to `limit` entries that are older than `before`, newest first.
    pub async fn audit_entries(
        &self,
        app: Option<&str>,
        before: Option<Uuid>,
        limit: u64,
    ) -> Result<Vec<AuditEntry>> {
        use audit_entry::{Column, Entity};
        let wanted = Condition::all()
            .add_option(app.map(|name| Column::App.eq(name)))
            .add_option(before.map(|id| Column::Id.lt(id)));
        let newest = Entity::find().filter(wanted).order_by_desc(Column::Id);
        Ok(newest.limit(limit).all(&self.db.read()).await?)
    }

    /// Notes what an upload did to each of these scenarios.
    pub async fn add_scenario_changes(
        &self,
        caller: &Caller,
        app_id: AppId,
        snapshot: &str,
        by_scenario: Vec<(&str, &[String])>,
    ) -> Result<()> {
        use scenario_change::{Column, Entity, Model};
        let mut rows = Vec::new();
        for (scenario, changes) in by_scenario {
            rows.push(Model {
                id: self.next_id(),
                app_id: app_id.0,
                scenario: scenario.to_owned(),
                snapshot: snapshot.to_owned(),
                at: self.now().as_millis(),
                actor: caller.name.clone(),
                changes: json::text(&changes),
            });
        }
        upsert::<Entity>(&self.db.write(), rows, &[Column::At]).await
    }

    /// The last changes to a scenario in any snapshot, newest first.
    pub async fn scenario_changes(
        &self,
        app_id: AppId,
        scenario: &str,
        limit: u64,
    ) -> Result<Vec<ScenarioChange>> {
        use scenario_change::{Column, Entity};
        let newest = Entity::find()
            .filter(Column::AppId.eq(app_id.0))
            .filter(Column::Scenario.eq(scenario))
            .order_by_desc(Column::Id);
        let mut history = Vec::new();
        for row in newest.limit(limit).all(&self.db.read()).await? {
            history.push(ScenarioChange {
                snapshot: row.snapshot,
                at: Timestamp::from_millis(row.at),
                actor: row.actor,
                changes: serde_json::from_str(&row.changes)?,
            });
        }
        Ok(history)
    }

    pub(crate) async fn prune_audit_log(&self) -> Result<()> {
        let oldest_kept = (self.now() - KEPT).as_millis();
        audit_entry::Entity::delete_many()
            .filter(audit_entry::Column::At.lt(oldest_kept))
            .exec(&self.db.long_write())
            .await?;
        scenario_change::Entity::delete_many()
            .filter(scenario_change::Column::At.lt(oldest_kept))
            .exec(&self.db.long_write())
            .await?;
        Ok(())
    }

    /// Ids sort by the database's clock, so entries from several machines keep their order.
    fn next_id(&self) -> Uuid {
        let millis = self.now().as_millis().unsigned_abs();
        uuid::Builder::from_unix_timestamp_millis(millis, &rand::random()).into_uuid()
    }
}
