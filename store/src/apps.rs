//! Adding, changing and removing apps.

use sea_orm::sea_query::{Expr, ExprTrait, Query};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, SqlErr};
use setpiece_core::vault::{Sealed, Secret};
use setpiece_core::{AppId, DeploymentId, Refusal};
use uuid::Uuid;

use crate::app_change::AppChange;
use crate::database::whole;
use crate::deployments::NewDeployment;
use crate::entity::{app, call, deployment, instance, lane, pool_counters, sample};
use crate::error::{Error, Result};
use crate::model::{AppInfo, DEFAULT};
use crate::queue::Lane;
use crate::store::Store;

impl Store {
    /// Adds an app with its first deployment, whose secret becomes the app's.
    pub async fn add_app(
        &self,
        name: &str,
        max_live: Option<i32>,
        first: NewDeployment,
    ) -> Result<DeploymentId> {
        let id = Uuid::now_v7();
        let now = self.now();
        let app = app::Model {
            id,
            name: name.to_owned(),
            secret: self
                .vault
                .seal_json(Sealed::APP_SECRET.of(id), &first.target.secret),
            revision: 0,
            active_snapshot: DEFAULT.into(),
            pending_snapshot: None,
            max_live,
            created_at: now.as_millis(),
        };
        let db = self.db.begin().await?;
        let insert = app::Entity::insert(whole::<_, app::ActiveModel>(app.clone()));
        if let Err(error) = insert.exec_without_returning(&db).await {
            return Err(match error.sql_err() {
                Some(SqlErr::UniqueConstraintViolation(_)) => app_exists(name),
                _ => error.into(),
            });
        }
        let change = AppChange { db, app, now };
        let deployment_id = self.put_deployment_in(&change, first).await?;
        change.commit().await?;
        Ok(deployment_id)
    }

    /// Refuses a name that an app has already.
    pub async fn check_app_is_new(&self, name: &str) -> Result<()> {
        match self.app_info(name).await? {
            Some(_) => Err(app_exists(name)),
            None => Ok(()),
        }
    }

    /// Sets an app's cap on live instances. `None` lifts it.
    pub async fn set_max_live(&self, app_id: AppId, max_live: Option<i32>) -> Result<()> {
        let mut change = self.change_app(app_id).await?;
        change.app.max_live = max_live;
        change.commit().await
    }

    /// Replaces an app's shared secret. Previews that came through a pattern keep the pattern's.
    pub async fn rotate_secret(&self, app_id: AppId, secret: Secret) -> Result<()> {
        let mut change = self.change_app(app_id).await?;
        change.app.secret = self
            .vault
            .seal_json(Sealed::APP_SECRET.of(app_id.0), &secret);
        let without_pattern = deployment::Column::PatternId.is_null();
        self.retarget(&change, without_pattern, |target| {
            target.secret = secret.clone()
        })
        .await?;
        change.commit().await
    }

    /// Removes an app with its history, unless it has an open instance or an open leak.
    pub async fn remove_app(&self, app: &AppInfo) -> Result<()> {
        check_unused(app, &self.lanes(Some(app.id)).await?)?;
        self.prune_history_of(app.id).await?;
        let change = self.change_app(app.id).await?;
        check_unused(app, &change.lock_lanes().await?)?;

        let db = change.db;
        let id = app.id.0;
        let ids_in = |table: &'static str| {
            Query::select()
                .column("id")
                .from(table)
                .and_where(Expr::col("app_id").eq(id))
                .take()
        };
        for owners in ["instance", "deployment"] {
            call::Entity::delete_many()
                .filter(call::Column::OwnerId.in_subquery(ids_in(owners)))
                .exec(&db)
                .await?;
        }
        let of_its_lanes = pool_counters::Column::LaneId.in_subquery(ids_in("lane"));
        pool_counters::Entity::delete_many()
            .filter(of_its_lanes)
            .exec(&db)
            .await?;
        instance::Entity::delete_many()
            .filter(instance::Column::AppId.eq(id))
            .exec(&db)
            .await?;
        lane::Entity::delete_many()
            .filter(lane::Column::AppId.eq(id))
            .exec(&db)
            .await?;
        sample::Entity::delete_many()
            .filter(sample::Column::Scope.eq(id))
            .exec(&db)
            .await?;
        app::Entity::delete_by_id(id).exec(&db).await?;
        Ok(db.commit().await?)
    }
}

fn app_exists(name: &str) -> Error {
    let message = format!(
        "there is an app `{name}` already; `setpiece deployment add default --url …` changes its URL"
    );
    Refusal::Conflict.because("app_exists", message).into()
}

fn check_unused(app: &AppInfo, lanes: &[Lane]) -> Result<()> {
    let gauges = Lane::sum(lanes).gauges;
    if gauges.open > 0 || gauges.leaks > 0 {
        let message = format!(
            "the app `{}` has {} live instances and {} open leaks. Empty its pools, tear the instances down with `setpiece down --deployment NAME`, and settle `setpiece leaks`",
            app.name, gauges.open, gauges.leaks
        );
        return Err(Refusal::Conflict.because("app_in_use", message).into());
    }
    Ok(())
}
