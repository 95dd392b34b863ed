//! Adding, changing and removing deployments.

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use setpiece_core::endpoint::{Endpoint, Target};
use setpiece_core::sdk::Schema;
use setpiece_core::vault::{Sealed, Secret};
use setpiece_core::{AppId, DeploymentId, PatternId, Refusal};
use uuid::Uuid;

use crate::app_change::AppChange;
use crate::database::upsert;
use crate::entity::deployment::{Column, Entity, Model};
use crate::entity::{lane, pattern, pool};
use crate::error::Result;
use crate::model::{App, Deployment, Pattern};
use crate::store::Store;

pub const DEFAULT_MAX_CONCURRENT: i32 = 16;

/// A deployment to add, or the new settings of one that has this name.
#[derive(Clone)]
pub struct NewDeployment {
    /// The name that callers will use.
    pub name: String,
    /// Where its calls go from now on.
    pub target: Target,
    /// What `discover` has just answered there.
    pub schema: Schema,
    /// How many calls it may get at once. `None` keeps the present limit, or takes the default.
    pub max_concurrent: Option<i32>,
    /// The pattern that allowed it, if it is a preview that needed one.
    pub pattern_id: Option<PatternId>,
    /// Whether a request made it by naming a URL.
    pub preview: bool,
}

impl NewDeployment {
    /// A deployment that a person has named, and whose models are not known yet.
    pub fn new(name: &str, target: Target, max_concurrent: Option<i32>) -> Self {
        Self {
            name: name.to_owned(),
            target,
            schema: Schema::default(),
            max_concurrent,
            pattern_id: None,
            preview: false,
        }
    }
}

impl Store {
    /// Adds the deployment, or points the one of that name at the new target. `app` is the copy
    /// that the target's secret was taken from.
    pub async fn put_deployment(&self, app: &App, new: NewDeployment) -> Result<DeploymentId> {
        let change = self.change_app(app.info.id).await?;
        // Its `discover` took a while, in which its pattern or the app's secret may have changed.
        if !self.has_same_access(&change, app, new.pattern_id).await? {
            return Err(setpiece_core::Error::stale().into());
        }
        let id = self.put_deployment_in(&change, new).await?;
        change.commit().await?;
        Ok(id)
    }

    async fn has_same_access(
        &self,
        change: &AppChange,
        app: &App,
        pattern_id: Option<PatternId>,
    ) -> Result<bool> {
        let Some(seen) = app
            .patterns
            .iter()
            .find(|pattern| Some(pattern.id) == pattern_id)
        else {
            let secret: Secret = self
                .vault
                .open_json(Sealed::APP_SECRET.of(change.app.id), &change.app.secret)?;
            return Ok(secret == app.secret);
        };
        let Some(row) = pattern::Entity::find_by_id(seen.id.0)
            .one(&change.db)
            .await?
        else {
            return Ok(false);
        };
        let stored = Pattern::open(row, &self.vault)?;
        Ok(stored.access == seen.access && stored.max_concurrent == seen.max_concurrent)
    }

    pub(crate) async fn put_deployment_in(
        &self,
        change: &AppChange,
        new: NewDeployment,
    ) -> Result<DeploymentId> {
        let named = Entity::find()
            .filter(Column::AppId.eq(change.app.id))
            .filter(Column::Name.eq(&new.name))
            .filter(Column::RemovedAt.is_null());
        let mut id = Uuid::now_v7();
        let mut endpoint = Endpoint::new(new.target.clone());
        let mut max_concurrent = DEFAULT_MAX_CONCURRENT;
        if let Some(row) = named.one(&change.db).await? {
            let stored = Deployment::open(row, &self.vault)?;
            // A preview's instances could end up torn down at a stranger's host with the app's own secret.
            if stored.pattern_id != new.pattern_id || stored.preview != new.preview {
                let message = format!(
                    "`{}` is the name of a preview; choose another name",
                    new.name
                );
                return Err(Refusal::Conflict
                    .because("deployment_is_preview", message)
                    .into());
            }
            id = stored.id.0;
            max_concurrent = stored.max_concurrent;
            endpoint = stored.endpoint;
            endpoint.move_to(new.target);
        }
        let max_concurrent = new.max_concurrent.unwrap_or(max_concurrent);
        let row = Model {
            id,
            app_id: change.app.id,
            name: new.name,
            endpoint: self.vault.seal_json(Sealed::ENDPOINT.of(id), &endpoint),
            schema: self.vault.seal_json(Sealed::SCHEMA.of(id), &new.schema),
            max_concurrent,
            pattern_id: new.pattern_id.map(|id| id.0),
            preview: new.preview,
            created_at: change.now.as_millis(),
            closed_at: None,
            removed_at: None,
        };
        let replaced = [
            Column::Endpoint,
            Column::Schema,
            Column::MaxConcurrent,
            Column::ClosedAt,
        ];
        upsert::<Entity>(&change.db, vec![row], &replaced).await?;

        let lane = lane::Model {
            id,
            app_id: change.app.id,
            version: 0,
            sequence: 0,
            revision: 0,
            max_concurrent,
            downs_due_at: None,
            ups_due_at: None,
            refills_due_at: None,
            used_at: 0,
            answered_at: change.now.as_millis(),
            unanswered_since: None,
            wake_after: 0,
        };
        change.lock_lanes().await?;
        upsert::<lane::Entity>(&change.db, vec![lane], &[lane::Column::MaxConcurrent]).await?;
        Ok(DeploymentId(id))
    }

    /// Gives the selected deployments of the app a new target, made by editing the current one.
    pub(crate) async fn retarget(
        &self,
        change: &AppChange,
        which: Expr,
        edit: impl Fn(&mut Target),
    ) -> Result<()> {
        let selected = Entity::find()
            .filter(Column::AppId.eq(change.app.id))
            .filter(which);
        let mut rows = selected.all(&change.db).await?;
        for row in &mut rows {
            let cell = Sealed::ENDPOINT.of(row.id);
            let mut endpoint: Endpoint = self.vault.open_json(cell, &row.endpoint)?;
            let mut target = endpoint.current().clone();
            edit(&mut target);
            endpoint.move_to(target);
            row.endpoint = self.vault.seal_json(cell, &endpoint);
        }
        upsert::<Entity>(&change.db, rows, &[Column::Endpoint]).await
    }

    /// Stores what `discover` answered, if that has changed.
    pub async fn save_schema(&self, deployment: &Deployment, schema: &Schema) -> Result<()> {
        if deployment.schema(&self.vault)? == schema {
            return Ok(());
        }
        let sealed = self
            .vault
            .seal_json(Sealed::SCHEMA.of(deployment.id.0), schema);
        let change = self
            .change_app_sending(deployment.app_id, sealed.len())
            .await?;
        set(&change, deployment.id, Column::Schema, sealed).await?;
        change.commit().await
    }

    /// The first step of a removal: the deployment takes no more ups, and loses its pools.
    pub async fn close_deployment(&self, app_id: AppId, id: DeploymentId) -> Result<()> {
        let change = self.change_app(app_id).await?;
        set(&change, id, Column::ClosedAt, change.now.as_millis()).await?;
        pool::Entity::delete_many()
            .filter(pool::Column::DeploymentId.eq(id.0))
            .exec(&change.db)
            .await?;
        change.commit().await
    }

    /// The last step of a removal, which is taken only if none of its instances is still open.
    pub async fn remove_deployment(&self, app_id: AppId, id: DeploymentId) -> Result<Removal> {
        let change = self.change_app(app_id).await?;
        let lanes = change.lock_lanes().await?;
        if lanes
            .iter()
            .any(|lane| lane.id == id && lane.counters.gauges.open > 0)
        {
            return Ok(Removal::StillInUse);
        }
        set(&change, id, Column::RemovedAt, change.now.as_millis()).await?;
        change.commit().await?;
        Ok(Removal::Done)
    }
}

/// Whether a deployment could be removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    /// It is gone.
    Done,
    /// It has open instances. A later sweep removes it.
    StillInUse,
}

async fn set(
    change: &AppChange,
    id: DeploymentId,
    column: Column,
    value: impl Into<sea_orm::Value>,
) -> Result<()> {
    let update = Entity::update_many()
        .col_expr(column, Expr::value(value.into()))
        .filter(Column::Id.eq(id.0));
    update.exec(&change.db).await?;
    Ok(())
}
