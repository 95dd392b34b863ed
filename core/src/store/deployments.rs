//! Deployments, and the patterns that allow previews.

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::apps::AppChange;
use super::catalog::{App, Deployment};
use super::entity::{deployment, lane, pattern, pool};
use super::{Store, upsert};
use crate::endpoint::{Endpoint, Headers, Target};
use crate::pattern::UrlPattern;
use crate::queue::Tally;
use crate::sdk::Schema;
use crate::vault::{Sealed, Secret};
use crate::{Refusal, Result, ids, json};

pub const DEFAULT_MAX_CONCURRENT: i32 = 16;

pub struct NewDeployment {
    pub name: String,
    pub target: Target,
    /// What `discover` has just answered.
    pub schema: Schema,
    /// `None` keeps the present limit, or takes the default.
    pub max_concurrent: Option<i32>,
    pub pattern_id: Option<Uuid>,
    pub preview: bool,
}

impl NewDeployment {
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

/// What a pattern's previews are called with.
#[derive(Clone, Serialize, Deserialize)]
pub struct Access {
    pub secret: Secret,
    pub headers: Headers,
}

impl Store {
    /// Adds the deployment, or points the one of that name at the new target.
    pub async fn put_deployment(&self, app: &App, new: NewDeployment) -> Result<Uuid> {
        let change = self.change_app(app.row.id).await?;
        // Its `discover` took a while, in which its pattern or the app's secret may have changed.
        let is_current = match app
            .patterns
            .iter()
            .find(|pattern| Some(pattern.row.id) == new.pattern_id)
        {
            Some(seen) => {
                pattern::Entity::find_by_id(seen.row.id)
                    .one(&change.db)
                    .await?
                    .as_ref()
                    == Some(&seen.row)
            }
            None => change.app.secret == app.row.secret,
        };
        if !is_current {
            return Err(crate::queue::stale());
        }
        let id = self.put_deployment_in(&change, new).await?;
        change.commit().await?;
        Ok(id)
    }

    pub(super) async fn put_deployment_in(
        &self,
        change: &AppChange,
        new: NewDeployment,
    ) -> Result<Uuid> {
        use deployment::Column;
        let (db, app_id, now) = (&change.db, change.app.id, self.now());
        let named = deployment::Entity::find()
            .filter(Column::AppId.eq(app_id))
            .filter(Column::Name.eq(&new.name))
            .filter(Column::RemovedAt.is_null());
        let (id, endpoint, max_concurrent) = match named.one(db).await? {
            // A preview's instances could end up torn down at a stranger's host with the app's own secret.
            Some(row) if row.pattern_id != new.pattern_id || row.preview != new.preview => {
                return Err(Refusal::Conflict.because(
                    "deployment_is_preview",
                    format!(
                        "`{}` is the name of a preview; choose another name",
                        new.name
                    ),
                ));
            }
            Some(row) => {
                let Deployment {
                    row, mut endpoint, ..
                } = Deployment::open(row, &self.vault)?;
                endpoint.move_to(new.target);
                (row.id, endpoint, row.max_concurrent)
            }
            None => (
                Uuid::now_v7(),
                Endpoint::new(new.target),
                DEFAULT_MAX_CONCURRENT,
            ),
        };
        let max_concurrent = new.max_concurrent.unwrap_or(max_concurrent);
        let row = deployment::Model {
            id,
            app_id,
            name: new.name,
            endpoint: self.vault.seal_json(Sealed::ENDPOINT.of(id), &endpoint),
            schema: self.vault.seal_json(Sealed::SCHEMA.of(id), &new.schema),
            max_concurrent,
            pattern_id: new.pattern_id,
            preview: new.preview,
            created_at: now,
            closed_at: None,
            removed_at: None,
        };
        upsert::<deployment::Entity>(
            db,
            vec![row],
            &[
                Column::Endpoint,
                Column::Schema,
                Column::MaxConcurrent,
                Column::ClosedAt,
            ],
        )
        .await?;
        let tally = json::text(&Tally::answering_at(now));
        let lane = lane::Model {
            id,
            app_id,
            version: 0,
            revision: 0,
            max_concurrent,
            queued: 0,
            running: 0,
            pooled: 0,
            tally,
        };
        upsert::<lane::Entity>(db, vec![lane], &[lane::Column::MaxConcurrent]).await?;
        Ok(id)
    }

    /// Stores what `discover` answered, if that has changed.
    pub async fn save_schema(&self, deployment: &Deployment, schema: &Schema) -> Result<()> {
        if deployment.schema(&self.vault)? == schema {
            return Ok(());
        }
        let sealed = self
            .vault
            .seal_json(Sealed::SCHEMA.of(deployment.row.id), schema);
        let change = self.change_app(deployment.row.app_id).await?;
        set(
            &change,
            deployment.row.id,
            deployment::Column::Schema,
            sealed,
        )
        .await?;
        change.commit().await
    }

    /// The first step of a removal: no more ups, and no pools.
    pub async fn close_deployment(&self, deployment: &deployment::Model) -> Result<()> {
        let change = self.change_app(deployment.app_id).await?;
        set(
            &change,
            deployment.id,
            deployment::Column::ClosedAt,
            self.now(),
        )
        .await?;
        pool::Entity::delete_many()
            .filter(pool::Column::DeploymentId.eq(deployment.id))
            .exec(&change.db)
            .await?;
        change.commit().await
    }

    /// Removes it unless an instance of it is still open, and says whether it did.
    pub async fn remove_deployment(&self, deployment: &deployment::Model) -> Result<bool> {
        let change = self.change_app(deployment.app_id).await?;
        if Tally::sum(change.lanes.iter().filter(|lane| lane.id == deployment.id))?.open > 0 {
            return Ok(false);
        }
        set(
            &change,
            deployment.id,
            deployment::Column::RemovedAt,
            self.now(),
        )
        .await?;
        change.commit().await.map(|()| true)
    }

    /// Adds the pattern, or gives it and its previews a new secret and headers.
    pub async fn put_pattern(
        &self,
        app_id: Uuid,
        pattern: &UrlPattern,
        access: Access,
        max_concurrent: Option<i32>,
    ) -> Result<()> {
        let pattern = pattern.to_string();
        let id = ids::derived_id(app_id, &[&pattern]);
        let row = pattern::Model {
            id,
            app_id,
            pattern,
            access: self.vault.seal_json(Sealed::PATTERN.of(id), &access),
            max_concurrent: max_concurrent.unwrap_or(DEFAULT_MAX_CONCURRENT),
            created_at: self.now(),
        };
        let change = self.change_app(app_id).await?;
        upsert::<pattern::Entity>(
            &change.db,
            vec![row],
            &[pattern::Column::Access, pattern::Column::MaxConcurrent],
        )
        .await?;
        let renew = |target: &mut Target| {
            (target.secret, target.headers) = (access.secret.clone(), access.headers.clone())
        };
        self.retarget(&change, deployment::Column::PatternId.eq(id), renew)
            .await?;
        change.commit().await
    }

    /// Its previews take no more ups. Their live instances are still torn down.
    pub async fn remove_pattern(&self, pattern: &pattern::Model) -> Result<()> {
        let change = self.change_app(pattern.app_id).await?;
        pattern::Entity::delete_by_id(pattern.id)
            .exec(&change.db)
            .await?;
        let closed = deployment::Entity::update_many()
            .col_expr(deployment::Column::ClosedAt, Expr::value(self.now()));
        closed
            .filter(deployment::Column::PatternId.eq(pattern.id))
            .exec(&change.db)
            .await?;
        change.commit().await
    }

    /// The lanes of one app, or of all.
    pub async fn lanes(&self, app_id: Option<Uuid>) -> Result<Vec<lane::Model>> {
        let of_app =
            sea_orm::Condition::all().add_option(app_id.map(|id| lane::Column::AppId.eq(id)));
        Ok(lane::Entity::find()
            .filter(of_app)
            .all(&self.read().await?)
            .await?)
    }
}

async fn set(
    change: &AppChange,
    id: Uuid,
    column: deployment::Column,
    value: impl Into<sea_orm::Value>,
) -> Result<()> {
    deployment::Entity::update_many()
        .col_expr(column, Expr::value(value.into()))
        .filter(deployment::Column::Id.eq(id))
        .exec(&change.db)
        .await?;
    Ok(())
}
