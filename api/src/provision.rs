//! From a caller's request to a stored instance.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use setpiece_core::clock::SECOND;
use setpiece_core::lifecycle::Instance;
use setpiece_core::queue::{PoolUse, Request, STALE, Wait};
use setpiece_core::recipe::{Recipe, RecipeFile};
use setpiece_core::store::catalog::{App, DEFAULT};
use setpiece_core::vault::Secret;
use setpiece_core::{Error, Refusal, ids, json, limits, names};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::access::Session;
use crate::onboarding::HeaderFields;
use crate::problem::Result;
use crate::view::Subject;

/// Each other process that changes the app at the same moment can cost one more try.
const TRIES: usize = 50;

#[derive(Default, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct InstanceRequest {
    pub scenario: String,
    /// By default, `default`.
    pub deployment: Option<String>,
    /// By default, the active one.
    pub snapshot: Option<String>,
    #[schema(minimum = 1, maximum = 2_592_000)]
    pub ttl_seconds: Option<u32>,
    pub subject: Option<Subject>,
    /// The caller will send heartbeats, and the instance lasts for as long as they come.
    #[serde(default)]
    pub heartbeat: bool,
    /// In place of `deployment`: finds or makes the deployment with this URL.
    pub url: Option<String>,
    /// An admin's shared secret for `url`, if it is not the app's.
    #[schema(value_type = Option<String>)]
    pub secret: Option<Secret>,
    /// An admin's custom headers for `url`.
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub headers: HeaderFields,
    /// In place of `snapshot`: a recipe file that serves this instance alone.
    #[schema(value_type = Value, required = false)]
    pub recipes: Option<Box<RawValue>>,
}

#[derive(Default)]
pub struct Delivery {
    pub idempotency_key: Option<String>,
    pub traceparent: Option<String>,
}

impl InstanceRequest {
    fn check(&self, delivery: &Delivery) -> Result<()> {
        let labels = [
            ("`scenario`", Some(self.scenario.as_str())),
            ("`snapshot`", self.snapshot.as_deref()),
            (
                "`subject.id`",
                self.subject.as_ref().map(|subject| subject.id.as_str()),
            ),
            ("Idempotency-Key", delivery.idempotency_key.as_deref()),
        ];
        for (what, text) in labels {
            text.map(|text| names::check(what, text, names::label))
                .transpose()?;
        }
        self.ttl_seconds
            .map(|ttl| names::check_range("`ttlSeconds`", ttl, 1, limits::TTL_SECONDS))
            .transpose()?;
        match (
            self.url.is_some() && self.deployment.is_some(),
            self.recipes.is_some() && self.snapshot.is_some(),
        ) {
            (true, _) => Err(Error::invalid("give `deployment` or `url`, not both").into()),
            (_, true) => Err(Error::invalid("give `snapshot` or `recipes`, not both").into()),
            _ => Ok(()),
        }
    }

    /// Secrets are left out, since a digest of them could be guessed at.
    fn digest(&self, app_id: Uuid) -> Uuid {
        ids::derived_id(
            app_id,
            &[&json::text(&Self {
                secret: None,
                headers: HeaderFields::new(),
                ..self.clone()
            })],
        )
    }
}

pub async fn parse_recipes(file: impl AsRef<[u8]> + Send + 'static) -> Result<RecipeFile> {
    let parsed = tokio::task::spawn_blocking(move || RecipeFile::parse(file.as_ref())).await;
    Ok(parsed.map_err(|_| Error::invalid("the recipe file could not be read"))??)
}

impl Session {
    pub async fn provision(
        &self,
        app_name: &str,
        asked: &InstanceRequest,
        delivery: Delivery,
        wait: Wait,
    ) -> Result<Arc<Instance>> {
        asked.check(&delivery)?;
        let own_recipe = match &asked.recipes {
            Some(file) => Some(
                parse_recipes(file.get().to_owned())
                    .await?
                    .recipe(&asked.scenario)?
                    .clone(),
            ),
            None => None,
        };
        // The remembered app is tried first. The commit checks it, and a refusal that it led to is
        // checked here. A URL is called before any commit, so it never goes by memory.
        let mut remembered = self
            .store()
            .remembered_app(app_name)
            .filter(|app| self.may_see(app.row.id) && asked.url.is_none());
        let mut tries = 0;
        loop {
            let is_fresh = remembered.is_none();
            let app = match remembered.take() {
                Some(app) => app,
                None => Box::pin(self.app(app_name)).await?,
            };
            tries += 1;
            match self
                .request(app, asked, own_recipe.as_ref(), &delivery, wait)
                .await
            {
                Err(problem)
                    if (problem.code == STALE && tries < TRIES)
                        || (!is_fresh && problem.status < 429) => {}
                result => return result,
            }
        }
    }

    async fn request(
        &self,
        app: Arc<App>,
        asked: &InstanceRequest,
        own_recipe: Option<&Arc<Recipe>>,
        delivery: &Delivery,
        wait: Wait,
    ) -> Result<Arc<Instance>> {
        let (store, queue) = (self.store(), self.queue());
        let request_digest = delivery
            .idempotency_key
            .as_ref()
            .map(|_| asked.digest(app.row.id));
        if let Some(key) = &delivery.idempotency_key
            && let Some(earlier) = Box::pin(store.instance_with_key(app.row.id, key)).await?
        {
            if earlier.request_digest != request_digest {
                return Err(Refusal::Invalid
                    .because(
                        "idempotency_key_reused",
                        "this Idempotency-Key was used with another body",
                    )
                    .into());
            }
            return Ok(queue.watch(earlier, wait).await?);
        }

        let (app, deployment) = match &asked.url {
            Some(url) => {
                Box::pin(self.deployment_at(app, url, asked.secret.as_ref(), &asked.headers))
                    .await?
            }
            None => (
                app.clone(),
                app.deployment(asked.deployment.as_deref().unwrap_or(DEFAULT))?
                    .clone(),
            ),
        };
        if deployment.row.closed_at.is_some() {
            return Err(Refusal::Conflict
                .because(
                    "deployment_closed",
                    format!("the deployment `{}` is being removed", deployment.row.name),
                )
                .into());
        }
        let (recipe_id, snapshot) = match own_recipe {
            Some(recipe) => (Box::pin(store.keep_recipe(app.row.id, recipe)).await?, None),
            None => {
                let id = store
                    .scenario_version(&app, asked.snapshot.as_deref(), &asked.scenario)
                    .await?;
                (
                    id,
                    Some(
                        asked
                            .snapshot
                            .as_ref()
                            .unwrap_or(&app.row.active_snapshot)
                            .clone(),
                    ),
                )
            }
        };

        let new = store.new_instance(&deployment, recipe_id, &*store.recipe(recipe_id).await?);
        let instance = Instance {
            snapshot,
            subject: asked.subject.as_ref().map(Subject::to_string),
            idempotency_key: delivery.idempotency_key.clone(),
            request_digest,
            traceparent: delivery.traceparent.clone(),
            ttl_ms: asked.ttl_seconds.map(|seconds| i64::from(seconds) * SECOND),
            heartbeat_at: asked.heartbeat.then_some(new.requested_at),
            embedded: self.api.is_embedded,
            // A command that does not wait leaves its job to the workers.
            owner: queue.owner().filter(|_| !wait.limit.is_zero()),
            ..new
        };
        // A dry run is there to try the endpoint as it is now.
        let is_dry_run = asked
            .subject
            .as_ref()
            .is_some_and(|subject| subject.kind == crate::view::SubjectKind::DryRun);
        let has_pool = !is_dry_run
            && app.pools.iter().any(|pool| {
                pool.deployment_id == deployment.row.id && pool.scenario == asked.scenario
            });
        let request = Request {
            instance,
            revision: app.row.revision,
            cap: app.row.max_live.map(|cap| {
                (
                    cap,
                    app.deployments
                        .iter()
                        .map(|deployment| deployment.row.id)
                        .collect(),
                )
            }),
            pool: if has_pool {
                PoolUse::Take {
                    targets: deployment.fresh_targets(),
                }
            } else {
                PoolUse::None
            },
        };
        Ok(queue.request(request, wait).await?)
    }
}
