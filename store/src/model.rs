//! Apps and what they own, decrypted.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use setpiece_common::text::suggest;
use setpiece_core::endpoint::{Endpoint, Headers};
use setpiece_core::pattern::UrlPattern;
use setpiece_core::sdk::Schema;
use setpiece_core::time::duration;
use setpiece_core::vault::{Sealed, Secret, Vault};
use setpiece_core::{AppId, DeploymentId, Error, PatternId, RecipeId, Refusal, Result, Timestamp};
use uuid::Uuid;

use crate::entity::{app, breaker, deployment, pattern, pool, scenario};

/// The name of an app's first deployment and of its first snapshot.
pub const DEFAULT: &str = "default";

/// An app's own settings.
#[derive(Debug, Clone)]
pub struct AppInfo {
    /// The app's id.
    pub id: AppId,
    /// The name that callers use.
    pub name: String,
    /// Goes up with each change to the app or to anything that it owns.
    pub revision: i64,
    /// The snapshot that requests use unless they name another.
    pub active_snapshot: String,
    /// The snapshot that is being prepared to replace the active one.
    pub pending_snapshot: Option<String>,
    /// Its cap on live instances.
    pub max_live: Option<i32>,
    /// When it was added.
    pub created_at: Timestamp,
}

/// A customer's application with all that it owns, at one revision.
pub struct App {
    /// Its own settings.
    pub info: AppInfo,
    /// The secret that its calls are signed with.
    pub secret: Secret,
    /// Its deployments, oldest first.
    pub deployments: Vec<Arc<Deployment>>,
    /// The patterns that allow previews, in the order in which they are tried.
    pub patterns: Vec<Pattern>,
    /// The warm pools that are wanted.
    pub pools: Vec<Pool>,
    /// The scenarios of the active snapshot.
    pub scenarios: Vec<Scenario>,
    /// The breakers that were open when it was read.
    pub(crate) breakers: Vec<Breaker>,
    /// Removed deployments are here too, since leaks point at them.
    pub(crate) all_deployments: HashMap<DeploymentId, Arc<Deployment>>,
}

/// One running copy of an app.
pub struct Deployment {
    /// The deployment's id.
    pub id: DeploymentId,
    /// The app that it is a copy of.
    pub app_id: AppId,
    /// The name that callers use.
    pub name: String,
    /// Where its calls go.
    pub endpoint: Endpoint,
    /// How many calls it may get at once.
    pub max_concurrent: i32,
    /// The pattern whose secret and headers it has, in place of the app's.
    pub pattern_id: Option<PatternId>,
    /// It was made by a request that named a URL, and ages out when it is not used.
    pub preview: bool,
    /// When it was added.
    pub created_at: Timestamp,
    /// It takes no more ups.
    pub closed: bool,
    sealed_schema: Vec<u8>,
    schema: OnceLock<Schema>,
}

/// A rule that lets CI tokens name preview URLs.
pub struct Pattern {
    /// The pattern's id.
    pub id: PatternId,
    /// Which URLs it allows.
    pub pattern: UrlPattern,
    /// What its previews are called with.
    pub access: Access,
    /// The limit that each new preview gets.
    pub max_concurrent: i32,
}

/// The secret and headers of a pattern's previews.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Access {
    /// What their calls are signed with.
    pub secret: Secret,
    /// What is sent with each call.
    pub headers: Headers,
}

/// A wish to keep instances of a scenario up ahead of requests.
pub struct Pool {
    /// Where they are made.
    pub deployment_id: DeploymentId,
    /// Which scenario.
    pub scenario: String,
    /// How many should be ready.
    pub size: i32,
    /// How long one may wait before it is replaced.
    pub max_age: Duration,
}

/// Keeps a recipe's ups from being sent to a deployment for a while.
pub struct Breaker {
    /// Where they have been failing.
    pub deployment_id: DeploymentId,
    /// The version of the recipe.
    pub recipe_id: RecipeId,
    /// The scenario's name.
    pub scenario: String,
    /// The id that the failures share.
    pub cause: String,
    /// Why the last one failed.
    pub message: String,
    /// How many ups in a row have failed.
    pub failures: i32,
    /// When an `up` is sent again.
    pub open_until: Timestamp,
}

/// A scenario as one snapshot has it.
#[derive(Clone)]
pub struct Scenario {
    /// Stays the same from one upload to the next.
    pub id: Uuid,
    /// The snapshot's id.
    pub snapshot: String,
    /// The name that callers use.
    pub name: String,
    /// The version of its recipe.
    pub recipe_id: RecipeId,
    /// The last upload to the snapshot no longer named it.
    pub disabled: bool,
}

/// The refusal for an app that does not exist, or that the caller may not see.
pub fn app_not_found(name: &str) -> Error {
    Refusal::NotFound.because(
        "app_not_found",
        format!("there is no app `{name}`; `setpiece app ls` lists them"),
    )
}

impl App {
    /// The deployment with this name.
    pub fn deployment(&self, name: &str) -> Result<&Arc<Deployment>> {
        if let Some(found) = self
            .deployments
            .iter()
            .find(|deployment| deployment.name == name)
        {
            return Ok(found);
        }
        let known = self
            .deployments
            .iter()
            .map(|deployment| deployment.name.as_str());
        let hint = suggest(name, known);
        let message = format!(
            "the app `{}` has no deployment `{name}`{hint}",
            self.info.name
        );
        Err(Refusal::NotFound.because("deployment_not_found", message))
    }

    /// The deployment with this id, even if it has been removed.
    pub fn deployment_by_id(&self, id: DeploymentId) -> Option<&Arc<Deployment>> {
        self.all_deployments.get(&id)
    }

    /// The deployment that takes ups at this URL.
    pub fn deployment_at(&self, url: &url::Url) -> Option<&Arc<Deployment>> {
        self.deployments
            .iter()
            .find(|deployment| !deployment.closed && deployment.endpoint.current().url == *url)
    }

    /// Its breakers that are open at this time.
    pub fn open_breakers(&self, now: Timestamp) -> impl Iterator<Item = &Breaker> {
        self.breakers.iter().filter(move |it| it.open_until > now)
    }

    /// The warm pool of this scenario at this deployment.
    pub fn pool(&self, deployment_id: DeploymentId, scenario: &str) -> Option<&Pool> {
        self.pools
            .iter()
            .find(|pool| pool.deployment_id == deployment_id && pool.scenario == scenario)
    }
}

impl Deployment {
    pub(crate) fn open(row: deployment::Model, vault: &Vault) -> Result<Self> {
        Ok(Self {
            id: DeploymentId(row.id),
            app_id: AppId(row.app_id),
            name: row.name,
            endpoint: vault.open_json(Sealed::ENDPOINT.of(row.id), &row.endpoint)?,
            max_concurrent: row.max_concurrent,
            pattern_id: row.pattern_id.map(PatternId),
            preview: row.preview,
            created_at: Timestamp::from_millis(row.created_at),
            closed: row.closed_at.is_some(),
            sealed_schema: row.schema,
            schema: OnceLock::new(),
        })
    }

    /// The models that it named in its last answer to `discover`.
    pub fn schema(&self, vault: &Vault) -> Result<&Schema> {
        if let Some(schema) = self.schema.get() {
            return Ok(schema);
        }
        let schema = vault.open_json(Sealed::SCHEMA.of(self.id.0), &self.sealed_schema)?;
        Ok(self.schema.get_or_init(|| schema))
    }
}

impl Pattern {
    pub(crate) fn open(row: pattern::Model, vault: &Vault) -> Result<Self> {
        Ok(Self {
            id: PatternId(row.id),
            pattern: UrlPattern::parse(&row.pattern)?,
            access: vault.open_json(Sealed::PATTERN.of(row.id), &row.access)?,
            max_concurrent: row.max_concurrent,
        })
    }
}

impl Breaker {
    pub(crate) fn from_row(row: breaker::Model, vault: &Vault) -> Result<Self> {
        Ok(Self {
            deployment_id: DeploymentId(row.deployment_id),
            recipe_id: RecipeId(row.recipe_id),
            scenario: row.scenario,
            cause: row.cause,
            message: vault.open_json(Sealed::BREAKER.of(row.id), &row.message)?,
            failures: row.failures,
            open_until: Timestamp::from_millis(row.open_until.unwrap_or_default()),
        })
    }
}

impl From<app::Model> for AppInfo {
    fn from(row: app::Model) -> Self {
        Self {
            id: AppId(row.id),
            name: row.name,
            revision: row.revision,
            active_snapshot: row.active_snapshot,
            pending_snapshot: row.pending_snapshot,
            max_live: row.max_live,
            created_at: Timestamp::from_millis(row.created_at),
        }
    }
}

impl From<pool::Model> for Pool {
    fn from(row: pool::Model) -> Self {
        Self {
            deployment_id: DeploymentId(row.deployment_id),
            scenario: row.scenario,
            size: row.size,
            max_age: duration(row.max_age_ms),
        }
    }
}

impl From<scenario::Model> for Scenario {
    fn from(row: scenario::Model) -> Self {
        Self {
            id: row.id,
            snapshot: row.snapshot,
            name: row.name,
            recipe_id: RecipeId(row.recipe_id),
            disabled: row.disabled,
        }
    }
}
