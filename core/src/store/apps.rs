//! Adding, changing and removing apps.

use sea_orm::sea_query::{Expr, ExprTrait, Query};
use sea_orm::{
    ColumnTrait, Condition, DatabaseTransaction, EntityTrait, QueryFilter, QueryOrder, QuerySelect,
    SqlErr,
};
use uuid::Uuid;

use super::catalog::{DEFAULT, Deployment, app_not_found};
use super::entity::{app, call, deployment, instance, lane, sample};
use super::{NewDeployment, Store, whole};
use crate::endpoint::Target;
use crate::queue::Tally;
use crate::vault::{Sealed, Secret};
use crate::{Error, Refusal, Result};

/// One transaction that changes an app. Changes to the same app take turns.
pub(super) struct AppChange {
    pub db: DatabaseTransaction,
    pub app: app::Model,
    pub lanes: Vec<lane::Model>,
}

impl AppChange {
    /// Raises the revision, which tells every process that its copy of the app is stale.
    pub async fn commit(mut self) -> Result<()> {
        self.app.revision += 1;
        let revised = lane::Entity::update_many()
            .col_expr(lane::Column::Revision, Expr::value(self.app.revision));
        revised
            .col_expr(lane::Column::Version, next_version())
            .filter(lane::Column::AppId.eq(self.app.id))
            .exec(&self.db)
            .await?;
        app::Entity::update(whole::<_, app::ActiveModel>(self.app))
            .exec(&self.db)
            .await?;
        Ok(self.db.commit().await?)
    }
}

pub(super) fn next_version() -> Expr {
    Expr::col(lane::Column::Version).add(1)
}

/// In the order of their ids, as the queue does, so that neither can deadlock the other.
pub(super) async fn lock_lanes(
    db: &DatabaseTransaction,
    which: Condition,
) -> Result<Vec<lane::Model>> {
    Ok(lane::Entity::find()
        .filter(which)
        .order_by_asc(lane::Column::Id)
        .lock_exclusive()
        .all(db)
        .await?)
}

impl Store {
    pub(super) async fn change_app(&self, id: Uuid) -> Result<AppChange> {
        let db = self.write().await?;
        let app = app::Entity::find_by_id(id)
            .lock_exclusive()
            .one(&db)
            .await?
            .ok_or_else(|| app_not_found(&id.to_string()))?;
        let lanes = lock_lanes(&db, Condition::all().add(lane::Column::AppId.eq(id))).await?;
        Ok(AppChange { db, app, lanes })
    }

    /// Adds the app with its first deployment, whose secret becomes the app's.
    pub async fn add_app(
        &self,
        name: &str,
        max_live: Option<i32>,
        first: NewDeployment,
    ) -> Result<Uuid> {
        let id = Uuid::now_v7();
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
            created_at: self.now(),
        };
        let db = self.write().await?;
        app::Entity::insert(whole::<_, app::ActiveModel>(app.clone()))
            .exec_without_returning(&db)
            .await
            .map_err(|error| match error.sql_err() {
                Some(SqlErr::UniqueConstraintViolation(_)) => app_exists(name),
                _ => error.into(),
            })?;
        let change = AppChange {
            db,
            app,
            lanes: Vec::new(),
        };
        let deployment = self.put_deployment_in(&change, first).await?;
        change.commit().await?;
        Ok(deployment)
    }

    pub async fn set_max_live(&self, app_id: Uuid, max_live: Option<i32>) -> Result<()> {
        let mut change = self.change_app(app_id).await?;
        change.app.max_live = max_live;
        change.commit().await
    }

    /// Previews that came through a pattern keep the pattern's secret.
    pub async fn rotate_secret(&self, app_id: Uuid, secret: Secret) -> Result<()> {
        let mut change = self.change_app(app_id).await?;
        change.app.secret = self.vault.seal_json(Sealed::APP_SECRET.of(app_id), &secret);
        self.retarget(&change, deployment::Column::PatternId.is_null(), |target| {
            target.secret = secret.clone()
        })
        .await?;
        change.commit().await
    }

    pub(super) async fn retarget(
        &self,
        change: &AppChange,
        which: Expr,
        edit: impl Fn(&mut Target),
    ) -> Result<()> {
        let rows = deployment::Entity::find()
            .filter(deployment::Column::AppId.eq(change.app.id))
            .filter(which)
            .all(&change.db)
            .await?;
        let retargeted = |row| {
            let Deployment {
                mut row,
                mut endpoint,
                ..
            } = Deployment::open(row, &self.vault)?;
            let mut target = endpoint.current().clone();
            edit(&mut target);
            endpoint.move_to(target);
            row.endpoint = self.vault.seal_json(Sealed::ENDPOINT.of(row.id), &endpoint);
            Ok(row)
        };
        let rows = rows.into_iter().map(retargeted).collect::<Result<_>>()?;
        super::upsert::<deployment::Entity>(&change.db, rows, &[deployment::Column::Endpoint]).await
    }

    pub async fn remove_app(&self, app: &app::Model) -> Result<()> {
        check_unused(app, &self.lanes(Some(app.id)).await?)?;
        self.prune_history_of(app.id).await?;
        let AppChange { db, app, lanes } = self.change_app(app.id).await?;
        check_unused(&app, &lanes)?;
        let app_id = app.id;
        let of_app = |table: &'static str| {
            Query::select()
                .column("id")
                .from(table)
                .and_where(Expr::col("app_id").eq(app_id))
                .take()
        };
        for owners in ["instance", "deployment"] {
            call::Entity::delete_many()
                .filter(call::Column::OwnerId.in_subquery(of_app(owners)))
                .exec(&db)
                .await?;
        }
        instance::Entity::delete_many()
            .filter(instance::Column::AppId.eq(app_id))
            .exec(&db)
            .await?;
        lane::Entity::delete_many()
            .filter(lane::Column::AppId.eq(app_id))
            .exec(&db)
            .await?;
        sample::Entity::delete_many()
            .filter(sample::Column::Scope.eq(app_id))
            .exec(&db)
            .await?;
        app::Entity::delete_by_id(app_id).exec(&db).await?;
        Ok(db.commit().await?)
    }

    pub async fn check_app_is_new(&self, name: &str) -> Result<()> {
        match self.app(name).await {
            Ok(_) => Err(app_exists(name)),
            Err(error) if error.is(Refusal::NotFound) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

fn app_exists(name: &str) -> Error {
    Refusal::Conflict.because(
        "app_exists",
        format!("there is an app `{name}` already; `setpiece deployment add default --url …` changes its URL"),
    )
}

fn check_unused(app: &app::Model, lanes: &[lane::Model]) -> Result<()> {
    let tally = Tally::sum(lanes)?;
    if tally.open > 0 || tally.leaks > 0 {
        let message = format!(
            "the app `{}` has {} live instances and {} open leaks. Empty its pools, tear the instances down with `setpiece down --deployment NAME`, and settle `setpiece leaks`",
            app.name, tally.open, tally.leaks
        );
        return Err(Refusal::Conflict.because("app_in_use", message));
    }
    Ok(())
}
