//! Counts a recipe's failed ups at a deployment, and opens its breaker when they keep coming.
//!
//! An open breaker is part of its app, so every process learns of it with the app's next revision.

use std::sync::Arc;
use std::time::Duration;

use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait,
};
use setpiece_core::lifecycle::Instance;
use setpiece_core::vault::Sealed;
use setpiece_core::{AppId, DeploymentId, InstanceId, Timestamp, ids};

use crate::database::upsert;
use crate::entity::breaker::{Column, Entity, Model};
use crate::entity::{app, instance};
use crate::error::Result;
use crate::model::App;
use crate::store::Store;

/// A breaker opens when this many ups in a row have failed alike.
const FAILURES_TO_OPEN: i32 = 3;
/// An `up` that ended after some time was asked for no more than this long before it.
const LONGEST_UP: Duration = Duration::from_mins(15);

impl Store {
    /// Counts an `up` that failed and may have left rows. `cause` is the same for failures that are alike.
    pub async fn count_failed_up(
        &self,
        failed: &Instance,
        cause: &str,
        message: &str,
    ) -> Result<()> {
        let origin = &failed.origin;
        let id = ids::derived_id(origin.deployment_id.0, &[&origin.recipe_id.to_string()]);
        let change = self.change_app(origin.app_id).await?;
        let mut failures = 1;
        if let Some(earlier) = Entity::find_by_id(id).one(&change.db).await?
            && earlier.cause == cause
            && !has_come_up_since(&change.db, &earlier).await?
        {
            failures += earlier.failures;
        }
        let opens = failures >= FAILURES_TO_OPEN;
        let row = Model {
            id,
            app_id: origin.app_id.0,
            deployment_id: origin.deployment_id.0,
            recipe_id: origin.recipe_id.0,
            scenario: origin.scenario.clone(),
            cause: cause.to_owned(),
            message: self.vault.seal_json(Sealed::BREAKER.of(id), &message),
            failures,
            failed_at: change.now.as_millis(),
            open_until: opens.then(|| (change.now + self.timings.breaker_pause).as_millis()),
        };
        let replaced = [
            Column::Cause,
            Column::Message,
            Column::Failures,
            Column::FailedAt,
            Column::OpenUntil,
        ];
        upsert::<Entity>(&change.db, vec![row], &replaced).await?;
        if opens {
            change.commit().await
        } else {
            // A new revision would make every batch in flight stale, so a mere count raises none.
            Ok(change.db.commit().await?)
        }
    }

    /// Closes the app's breakers and forgets their counts, or only those of a deployment or a scenario.
    pub async fn reset_breakers(
        &self,
        app_id: AppId,
        deployment_id: Option<DeploymentId>,
        scenario: Option<&str>,
    ) -> Result<()> {
        let which = Condition::all()
            .add(Column::AppId.eq(app_id.0))
            .add_option(deployment_id.map(|id| Column::DeploymentId.eq(id.0)))
            .add_option(scenario.map(|name| Column::Scenario.eq(name)));
        let change = self.change_app(app_id).await?;
        Entity::delete_many().filter(which).exec(&change.db).await?;
        change.commit().await
    }

    /// The apps that have a breaker open, as they are now.
    pub async fn apps_with_open_breakers(&self) -> Result<Vec<Arc<App>>> {
        let open = Entity::find()
            .select_only()
            .column(Column::AppId)
            .filter(Column::OpenUntil.gt(self.now().as_millis()));
        let revisions = app::Entity::find()
            .select_only()
            .columns([app::Column::Id, app::Column::Revision])
            .filter(app::Column::Id.in_subquery(open.into_query()));
        let mut apps = Vec::new();
        for (id, revision) in revisions.into_tuple().all(&self.db.read()).await? {
            apps.push(self.app_since(AppId(id), revision).await?);
        }
        Ok(apps)
    }

    pub(crate) async fn prune_breakers(&self, failed_before: Timestamp) -> Result<()> {
        let has_closed = Expr::col(Column::OpenUntil)
            .if_null(0)
            .lt(self.now().as_millis());
        Entity::delete_many()
            .filter(Column::FailedAt.lt(failed_before.as_millis()))
            .filter(has_closed)
            .exec(&self.db.long_write())
            .await?;
        Ok(())
    }
}

/// Successes are looked for when they matter, so that the usual `up` has nothing more to write.
async fn has_come_up_since(db: &impl ConnectionTrait, breaker: &Model) -> Result<bool> {
    use instance::Column::{DeploymentId, Id, RecipeId, UpAt, UpErrorCode};
    let asked_after = Timestamp::from_millis(breaker.failed_at) - LONGEST_UP;
    let success = instance::Entity::find()
        .filter(DeploymentId.eq(breaker.deployment_id))
        .filter(Id.gte(InstanceId::first_at(asked_after).key()))
        .filter(RecipeId.eq(breaker.recipe_id))
        .filter(UpAt.gte(breaker.failed_at))
        .filter(UpErrorCode.is_null());
    Ok(success.one(db).await?.is_some())
}
