//! Apps with all that they own, decrypted and kept in memory.
//!
//! A copy here is never trusted blindly. Requests and claims carry the app's revision, and the
//! queue compares it with the stored one in the same commit.

use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use foldhash::HashMap;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use uuid::Uuid;

use super::entity::{app, deployment, pattern, pool, scenario};
use super::{Access, Store};
use crate::endpoint::Endpoint;
use crate::pattern::UrlPattern;
use crate::sdk::Schema;
use crate::vault::{Sealed, Secret, Vault};
use crate::{Error, Refusal, Result, names};
use setpiece_common::text::suggest;

pub const DEFAULT: &str = "default";

pub struct App {
    pub row: app::Model,
    pub secret: Secret,
    /// Removed ones too, since leaks point at them.
    all_deployments: HashMap<Uuid, Arc<Deployment>>,
    /// Oldest first.
    pub deployments: Vec<Arc<Deployment>>,
    pub patterns: Vec<Pattern>,
    pub pools: Vec<pool::Model>,
    /// Those of the active snapshot.
    pub scenarios: Vec<scenario::Model>,
}

pub struct Deployment {
    pub row: deployment::Model,
    pub endpoint: Endpoint,
    schema: OnceLock<Schema>,
}

pub struct Pattern {
    pub row: pattern::Model,
    pub pattern: UrlPattern,
    pub access: Access,
}

impl App {
    pub fn deployment(&self, name: &str) -> Result<&Arc<Deployment>> {
        self.deployments
            .iter()
            .find(|deployment| deployment.row.name == name)
            .ok_or_else(|| {
                let known = suggest(
                    name,
                    self.deployments
                        .iter()
                        .map(|deployment| deployment.row.name.as_str()),
                );
                Refusal::NotFound.because(
                    "deployment_not_found",
                    format!(
                        "the app `{}` has no deployment `{name}`{known}",
                        self.row.name
                    ),
                )
            })
    }

    pub fn deployment_by_id(&self, id: Uuid) -> Option<&Arc<Deployment>> {
        self.all_deployments.get(&id)
    }

    pub fn deployment_at(&self, url: &url::Url) -> Option<&Arc<Deployment>> {
        self.deployments.iter().find(|deployment| {
            deployment.row.closed_at.is_none() && deployment.endpoint.current().url == *url
        })
    }
}

impl Deployment {
    pub(super) fn open(row: deployment::Model, vault: &Vault) -> Result<Self> {
        Ok(Self {
            endpoint: vault.open_json(Sealed::ENDPOINT.of(row.id), &row.endpoint)?,
            row,
            schema: OnceLock::new(),
        })
    }

    /// The models last discovered.
    pub fn schema(&self, vault: &Vault) -> Result<&Schema> {
        if let Some(schema) = self.schema.get() {
            return Ok(schema);
        }
        let schema = vault.open_json(Sealed::SCHEMA.of(self.row.id), &self.row.schema)?;
        Ok(self.schema.get_or_init(|| schema))
    }
}

#[derive(Default)]
pub(super) struct Catalog {
    apps: RwLock<Apps>,
    /// Many requests find a copy stale at once, and one load serves them all.
    loading: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Apps {
    by_id: HashMap<Uuid, Arc<App>>,
    by_name: HashMap<String, Arc<App>>,
}

pub fn app_not_found(name: &str) -> Error {
    Refusal::NotFound.because(
        "app_not_found",
        format!("there is no app `{name}`; `setpiece app ls` lists them"),
    )
}

impl Store {
    /// The app as it is now.
    pub async fn app(&self, name: &str) -> Result<Arc<App>> {
        names::slug(name).map_err(|_| app_not_found(name))?;
        let row = app::Entity::find()
            .filter(app::Column::Name.eq(name))
            .one(&self.read().await?)
            .await?;
        let row = row.ok_or_else(|| app_not_found(name))?;
        self.app_since(row.id, row.revision).await
    }

    /// The app as it was last seen, for a caller whose next write checks the revision.
    pub fn remembered_app(&self, name: &str) -> Option<Arc<App>> {
        self.catalog
            .apps
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .by_name
            .get(name)
            .cloned()
    }

    /// The app at `revision` or later.
    pub async fn app_since(&self, id: Uuid, revision: i64) -> Result<Arc<App>> {
        let remembered = || {
            let apps = self
                .catalog
                .apps
                .read()
                .unwrap_or_else(PoisonError::into_inner);
            apps.by_id
                .get(&id)
                .filter(|app| app.row.revision >= revision)
                .cloned()
        };
        if let Some(app) = remembered() {
            return Ok(app);
        }
        let _loading = self.catalog.loading.lock().await;
        if let Some(app) = remembered() {
            return Ok(app);
        }
        let app = Arc::new(Box::pin(self.load_app(id)).await?);
        let mut apps = self
            .catalog
            .apps
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        apps.by_id.insert(id, app.clone());
        apps.by_name.insert(app.row.name.clone(), app.clone());
        Ok(app)
    }

    /// An instance's app and deployment.
    pub async fn place(
        &self,
        app_id: Uuid,
        deployment_id: Uuid,
        revision: i64,
    ) -> Result<(Arc<App>, Arc<Deployment>)> {
        let mut app = self.app_since(app_id, revision).await?;
        if app.deployment_by_id(deployment_id).is_none() {
            app = self.app_since(app_id, app.row.revision + 1).await?;
        }
        let deployment = app.deployment_by_id(deployment_id).cloned();
        Ok((
            app,
            deployment.ok_or_else(|| {
                Refusal::NotFound.because("deployment_not_found", "the deployment was removed")
            })?,
        ))
    }

    /// An instance's deployment as it is now.
    pub async fn current_deployment(
        &self,
        instance: &crate::lifecycle::Instance,
    ) -> Result<Arc<Deployment>> {
        let revision = app::Entity::find_by_id(instance.app_id)
            .one(&self.read().await?)
            .await?
            .map_or(0, |app| app.revision);
        Ok(self
            .place(instance.app_id, instance.deployment_id, revision)
            .await?
            .1)
    }

    pub async fn apps(&self) -> Result<Vec<app::Model>> {
        Ok(app::Entity::find()
            .order_by_asc(app::Column::Name)
            .all(&self.read().await?)
            .await?)
    }

    /// The app's own row is read first, so that the rest is at least as new as its revision.
    async fn load_app(&self, id: Uuid) -> Result<App> {
        let db = self.read().await?;
        let row = app::Entity::find_by_id(id)
            .one(&db)
            .await?
            .ok_or_else(|| app_not_found(&id.to_string()))?;
        let deployments = deployment::Entity::find()
            .filter(deployment::Column::AppId.eq(id))
            .order_by_asc(deployment::Column::Id)
            .all(&db)
            .await?;
        let deployments = deployments
            .into_iter()
            .map(|row| Deployment::open(row, &self.vault).map(Arc::new))
            .collect::<Result<Vec<_>>>()?;
        let patterns = pattern::Entity::find()
            .filter(pattern::Column::AppId.eq(id))
            .order_by_asc(pattern::Column::CreatedAt)
            .all(&db)
            .await?;
        let open_pattern = |row: pattern::Model| {
            Ok(Pattern {
                pattern: UrlPattern::parse(&row.pattern)?,
                access: self
                    .vault
                    .open_json(Sealed::PATTERN.of(row.id), &row.access)?,
                row,
            })
        };
        Ok(App {
            secret: self
                .vault
                .open_json(Sealed::APP_SECRET.of(id), &row.secret)?,
            all_deployments: deployments
                .iter()
                .map(|deployment| (deployment.row.id, deployment.clone()))
                .collect(),
            deployments: deployments
                .into_iter()
                .filter(|deployment| deployment.row.removed_at.is_none())
                .collect(),
            patterns: patterns
                .into_iter()
                .map(open_pattern)
                .collect::<Result<_>>()?,
            pools: pool::Entity::find()
                .filter(pool::Column::AppId.eq(id))
                .all(&db)
                .await?,
            scenarios: super::recipes::scenarios_of(&db, id, &row.active_snapshot).await?,
            row,
        })
    }
}
