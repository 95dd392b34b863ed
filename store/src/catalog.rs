//! Reading apps, which are kept in memory with all that they own.
//!
//! A copy here is never trusted blindly. Requests and claims carry the app's revision, and the
//! queue compares it with the stored one in the same commit.

use std::sync::Arc;

use foldhash::HashMap;
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder};
use setpiece_core::lifecycle::Instance;
use setpiece_core::vault::Sealed;
use setpiece_core::{AppId, DeploymentId, Refusal, names};

use crate::entity::{app, breaker, deployment, pattern, pool};
use crate::error::Result;
use crate::model::{App, AppInfo, Breaker, Deployment, Pattern, Pool, app_not_found};
use crate::snapshots::scenarios_of;
use crate::store::Store;

impl Store {
    /// The app with this name, as it is now.
    pub async fn app(&self, name: &str) -> Result<Arc<App>> {
        let info = self
            .app_info(name)
            .await?
            .ok_or_else(|| app_not_found(name))?;
        // After a failover, the stored revision can be older than the one in memory.
        self.app_where(info.id, |revision| revision == info.revision)
            .await
    }

    /// The app as this process last saw it, for a caller whose next write checks the revision.
    pub fn remembered_app(&self, name: &str) -> Option<Arc<App>> {
        self.caches.app_by_name(name)
    }

    /// The app at `revision` or later. With 0, any copy will do.
    pub async fn app_since(&self, id: AppId, revision: i64) -> Result<Arc<App>> {
        self.app_where(id, |found| found >= revision).await
    }

    /// A deployment and its app, at `revision` or later.
    pub async fn app_and_deployment(
        &self,
        app_id: AppId,
        deployment_id: DeploymentId,
        revision: i64,
    ) -> Result<(Arc<App>, Arc<Deployment>)> {
        let mut app = self.app_since(app_id, revision).await?;
        if app.deployment_by_id(deployment_id).is_none() {
            app = self.app_since(app_id, app.info.revision + 1).await?;
        }
        let Some(deployment) = app.deployment_by_id(deployment_id).cloned() else {
            return Err(Refusal::NotFound
                .because("deployment_not_found", "the deployment was removed")
                .into());
        };
        Ok((app, deployment))
    }

    /// An instance's deployment as it is now.
    pub async fn current_deployment(&self, instance: &Instance) -> Result<Arc<Deployment>> {
        let origin = &instance.origin;
        let apps = self.apps(Some(origin.app_id)).await?;
        let revision = apps.first().map_or(0, |app| app.revision);
        let (_, deployment) = self
            .app_and_deployment(origin.app_id, origin.deployment_id, revision)
            .await?;
        Ok(deployment)
    }

    /// All apps by name, or just the one with this id.
    pub async fn apps(&self, only: Option<AppId>) -> Result<Vec<AppInfo>> {
        let read = async {
            let wanted = Condition::all().add_option(only.map(|id| app::Column::Id.eq(id.0)));
            let rows = app::Entity::find()
                .filter(wanted)
                .order_by_asc(app::Column::Name)
                .all(&self.db.read())
                .await?;
            Ok(rows.into_iter().map(AppInfo::from).collect())
        };
        self.caches.app_lists.run(only, read).await
    }

    pub(crate) async fn app_info(&self, name: &str) -> Result<Option<AppInfo>> {
        if names::slug(name).is_err() {
            return Ok(None);
        }
        let read = async {
            let row = app::Entity::find()
                .filter(app::Column::Name.eq(name))
                .one(&self.db.read())
                .await?;
            Ok(row.map(AppInfo::from))
        };
        self.caches.app_reads.run(name.to_owned(), read).await
    }

    async fn app_where(&self, id: AppId, will_do: impl Fn(i64) -> bool) -> Result<Arc<App>> {
        let remembered = || {
            self.caches
                .app_by_id(id)
                .filter(|app| will_do(app.info.revision))
        };
        if let Some(app) = remembered() {
            return Ok(app);
        }
        let _loading = self.caches.loading_app.lock().await;
        if let Some(app) = remembered() {
            return Ok(app);
        }
        let app = Arc::new(Box::pin(self.load_app(id)).await?);
        self.caches.insert_app(&app);
        Ok(app)
    }

    /// The app's own row is read first, so that the rest is at least as new as its revision.
    async fn load_app(&self, id: AppId) -> Result<App> {
        let db = self.db.read();
        let row = app::Entity::find_by_id(id.0).one(&db).await?;
        let row = row.ok_or_else(|| app_not_found(&id.to_string()))?;
        let deployments = deployment::Entity::find()
            .filter(deployment::Column::AppId.eq(id.0))
            .order_by_asc(deployment::Column::Id);
        let patterns = pattern::Entity::find()
            .filter(pattern::Column::AppId.eq(id.0))
            .order_by_asc(pattern::Column::CreatedAt);
        let pools = pool::Entity::find().filter(pool::Column::AppId.eq(id.0));

        let mut app = App {
            secret: self
                .vault
                .open_json(Sealed::APP_SECRET.of(id.0), &row.secret)?,
            scenarios: scenarios_of(&db, id, &row.active_snapshot).await?,
            pools: pools.all(&db).await?.into_iter().map(Pool::from).collect(),
            info: row.into(),
            deployments: Vec::new(),
            all_deployments: HashMap::default(),
            patterns: Vec::new(),
            breakers: Vec::new(),
        };
        for row in deployments.all(&db).await? {
            let is_removed = row.removed_at.is_some();
            let deployment = Arc::new(Deployment::open(row, &self.vault)?);
            app.all_deployments
                .insert(deployment.id, deployment.clone());
            if !is_removed {
                app.deployments.push(deployment);
            }
        }
        for row in patterns.all(&db).await? {
            app.patterns.push(Pattern::open(row, &self.vault)?);
        }
        let open_breakers = breaker::Entity::find()
            .filter(breaker::Column::AppId.eq(id.0))
            .filter(breaker::Column::OpenUntil.gt(self.now().as_millis()));
        for row in open_breakers.all(&db).await? {
            app.breakers.push(Breaker::from_row(row, &self.vault)?);
        }
        Ok(app)
    }
}
