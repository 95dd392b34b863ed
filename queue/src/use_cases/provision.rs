//! From a caller's request to a stored instance.

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use setpiece_core::lifecycle::{Idempotency, Instance, Request};
use setpiece_core::offload::offload;
use setpiece_core::recipe::{Overrides, Recipe};
use setpiece_core::vault::Secret;
use setpiece_core::{
    AppId, Error, InstanceId, RecipeId, Refusal, Result, ids, json, limits, names,
};
use setpiece_store::{App, DEFAULT, Deployment};
use utoipa::ToSchema;
use uuid::Uuid;

use super::credentials::Awaited;
use super::deployments::HeaderFields;
use super::named_urls;
use super::previews::{self, Match, NamedUrl};
use super::recipes::parse_recipes;
use super::session::Session;
use super::view::{Subject, SubjectKind};
use crate::command::{Intent, LiveCap, NewInstance, Wait};
use crate::handle::Message;

/// Each other process that changes the app at the same moment can cost one more try.
const TRIES: usize = 50;

/// What a caller asks for.
#[derive(Default, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct InstanceRequest {
    /// The scenario's name.
    pub scenario: String,
    /// The deployment's name. By default, `default`.
    pub deployment: Option<String>,
    /// The snapshot that the recipe comes from. By default, the active one.
    pub snapshot: Option<String>,
    /// The longest that the instance may live.
    #[schema(minimum = 1, maximum = 2_592_000)]
    pub ttl_seconds: Option<u32>,
    /// What the instance is for.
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
    /// New values for some of the recipe's variables. Each keeps its type.
    #[serde(default, skip_serializing_if = "Overrides::is_empty")]
    #[schema(value_type = std::collections::BTreeMap<String, Value>)]
    pub variables: Overrides,
}

/// What a request says in its headers.
#[derive(Default)]
pub struct RequestHeaders {
    /// A request that is sent again with the same key gets the same instance.
    pub idempotency_key: Option<String>,
    /// The caller's trace context, which is passed on to the endpoint.
    pub traceparent: Option<String>,
}

/// A request that has passed the checks which need no database.
struct Provisioning<'a> {
    session: &'a Session,
    asked: &'a InstanceRequest,
    headers: RequestHeaders,
    own_recipe: Option<Arc<Recipe>>,
    wait: Wait,
}

/// Whether a copy of the app has just been read.
#[derive(Clone, Copy, PartialEq)]
enum AppCopy {
    Fresh,
    Remembered,
}

/// Stores a new instance with its `up`, and waits for that.
pub async fn provision(
    session: &Session,
    app_name: &str,
    asked: &InstanceRequest,
    headers: RequestHeaders,
    wait: Wait,
) -> Result<Awaited> {
    let instance = provision_instance(session, app_name, asked, headers, wait).await?;
    Awaited::new(session.store(), &instance, wait.goal).await
}

pub(super) async fn provision_instance(
    session: &Session,
    app_name: &str,
    asked: &InstanceRequest,
    headers: RequestHeaders,
    wait: Wait,
) -> Result<Arc<Instance>> {
    asked.check(&headers)?;
    let mut own_recipe = None;
    if let Some(file) = &asked.recipes {
        let file = parse_recipes(file.get().to_owned()).await?;
        own_recipe = Some(file.recipe(&asked.scenario)?.clone());
    }
    let provisioning = Provisioning {
        session,
        asked,
        headers,
        own_recipe,
        wait,
    };

    // The remembered app saves a round trip. The commit checks that it is still current, and a
    // refusal is not believed until the app has been read.
    if let Some(app) = session.store().remembered_app(app_name)
        && session.may_see(app.info.id)
    {
        match provisioning.store(app, AppCopy::Remembered).await {
            Err(error) if is_refusal(&error) => {}
            result => return result,
        }
    }
    let with_fresh_app = || provisioning.with_fresh_app(app_name);
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(1))
        .with_max_delay(Duration::from_millis(100))
        .with_max_times(TRIES)
        .with_jitter();
    Box::pin(
        with_fresh_app
            .retry(pauses)
            .when(|error| error.is(Refusal::Stale)),
    )
    .await
}

fn is_refusal(error: &Error) -> bool {
    matches!(error, Error::Refused { .. }) && !error.is_transient()
}

impl Provisioning<'_> {
    async fn with_fresh_app(&self, app_name: &str) -> Result<Arc<Instance>> {
        let app = self.session.app(app_name).await?;
        let app_id = app.info.id;
        let result = self.store(app, AppCopy::Fresh).await;
        // A request that is sent again gets its instance, even if a new one would be refused now.
        if result.as_ref().is_err_and(is_refusal)
            && let Some(key) = &self.headers.idempotency_key
            && let Some(earlier) = self.session.store().instance_with_key(app_id, key).await?
        {
            check_is_same_request(&earlier, self.idempotency(app_id).as_ref())?;
            return self
                .session
                .queue()
                .watch(earlier.id, None, self.wait)
                .await;
        }
        result
    }

    async fn store(&self, app: Arc<App>, copy: AppCopy) -> Result<Arc<Instance>> {
        let (app, deployment) = self.choose_deployment(app, copy).await?;
        if deployment.closed {
            let message = format!("the deployment `{}` is being removed", deployment.name);
            return Err(Refusal::Conflict.because("deployment_closed", message));
        }
        let (recipe_id, recipe) = self.choose_recipe(&app).await?;
        let new = NewInstance {
            instance: self
                .new_instance(&app, &deployment, recipe_id, &recipe)
                .await?,
            revision: app.info.revision,
            cap: live_cap(&app),
            pool_targets: self.pool_targets(&app, &deployment, &recipe),
        };
        let request = new.instance.request.clone();
        let id = new.instance.id;
        self.mark_alive(id)?;
        let storing = self.session.queue().send_and_wait(
            Intent::Create(Box::new(new)),
            self.wait,
            Message::Command,
        );
        let instance = storing.await?;
        // A pool, or an earlier request with the same key, has given another instance.
        if instance.id != id {
            self.session.store().life_marks.unmark(id.key());
            self.mark_alive(instance.id)?;
        }
        check_is_same_request(&instance, request.idempotency.as_ref())?;
        Ok(instance)
    }

    fn mark_alive(&self, id: InstanceId) -> Result<()> {
        if self.asked.heartbeat && self.session.queue().role().is_embedded() {
            self.session.store().life_marks.mark_alive(id.key())?;
        }
        Ok(())
    }

    async fn choose_deployment(
        &self,
        app: Arc<App>,
        copy: AppCopy,
    ) -> Result<(Arc<App>, Arc<Deployment>)> {
        let asked = self.asked;
        let Some(url) = &asked.url else {
            let deployment = app
                .deployment(asked.deployment.as_deref().unwrap_or(DEFAULT))?
                .clone();
            return Ok((app, deployment));
        };
        let named = NamedUrl {
            url,
            secret: asked.secret.as_ref(),
            headers: &asked.headers,
        };
        match previews::find(self.session, &app, &named)? {
            Match::Ready(deployment) => Ok((app, deployment)),
            // Saving calls the URL before any commit could check the app, so it never goes by memory.
            Match::ToSave(_) if copy == AppCopy::Remembered => Err(Error::stale()),
            Match::ToSave(new) => Box::pin(named_urls::save(self.session, &app, *new)).await,
        }
    }

    /// A recipe with other values for its variables is a version of its own, so nothing later has
    /// to know of them.
    async fn choose_recipe(&self, app: &App) -> Result<(RecipeId, Arc<Recipe>)> {
        let store = self.session.store();
        let asked = self.asked;
        let mut recipe = match &self.own_recipe {
            Some(recipe) => recipe.clone(),
            None => {
                let snapshot = asked.snapshot.as_deref();
                let id = store
                    .scenario_version(app, snapshot, &asked.scenario)
                    .await?;
                let recipe = store.recipe(id).await?;
                if asked.variables.is_empty() {
                    return Ok((id, recipe));
                }
                recipe
            }
        };
        if !asked.variables.is_empty() {
            let variables = asked.variables.clone();
            let cost = Recipe::cost_of_reading(recipe.source.as_bytes());
            let changed = offload(cost, move || recipe.with_overrides(&variables));
            recipe = Arc::new(Box::pin(changed).await?);
        }
        let id = Box::pin(store.keep_recipe(app.info.id, &recipe)).await?;
        Ok((id, recipe))
    }

    async fn new_instance(
        &self,
        app: &App,
        deployment: &Deployment,
        recipe_id: RecipeId,
        recipe: &Arc<Recipe>,
    ) -> Result<Instance> {
        let store = self.session.store();
        let asked = self.asked;
        let mut snapshot = None;
        if self.own_recipe.is_none() {
            snapshot = Some(
                asked
                    .snapshot
                    .as_ref()
                    .unwrap_or(&app.info.active_snapshot)
                    .clone(),
            );
        }
        let request = Request {
            at: store.now(),
            by: self.session.token_name(),
            snapshot,
            subject: asked.subject.as_ref().map(Subject::to_string),
            test: asked.test().map(str::to_owned),
            idempotency: self.idempotency(app.info.id),
            traceparent: self.headers.traceparent.clone(),
            ttl: asked
                .ttl_seconds
                .map(|seconds| Duration::from_secs(seconds.into())),
            embedded: self.session.queue().role().is_embedded(),
            pooled: false,
        };
        let mut instance = store
            .new_instance(deployment, recipe_id, recipe, request)
            .await?;
        if asked.heartbeat {
            instance.heartbeat_at = Some(instance.request.at);
        }
        instance.owner = self.session.queue().owner_for(self.wait);
        Ok(instance)
    }

    fn idempotency(&self, app_id: AppId) -> Option<Idempotency> {
        let key = self.headers.idempotency_key.clone()?;
        Some(Idempotency {
            key,
            digest: self.asked.digest(app_id),
        })
    }

    fn pool_targets(
        &self,
        app: &App,
        deployment: &Deployment,
        recipe: &Recipe,
    ) -> Option<Vec<i32>> {
        // A dry run is there to try the endpoint as it is now.
        let kind = self.asked.subject.as_ref().map(|subject| subject.kind);
        if kind == Some(SubjectKind::DryRun) || !self.asked.variables.is_empty() {
            return None;
        }
        app.pool(deployment.id, &self.asked.scenario)?;
        if recipe.has_dates() {
            return None;
        }
        Some(deployment.endpoint.targets_at_current_url())
    }
}

fn live_cap(app: &App) -> Option<LiveCap> {
    Some(LiveCap {
        max_live: app.info.max_live?,
        lanes: app
            .deployments
            .iter()
            .map(|deployment| deployment.id)
            .collect(),
    })
}

fn check_is_same_request(instance: &Instance, idempotency: Option<&Idempotency>) -> Result<()> {
    if instance.request.idempotency.as_ref() != idempotency {
        let message = "this Idempotency-Key was used with another body";
        return Err(Refusal::Invalid.because("idempotency_key_reused", message));
    }
    Ok(())
}

impl InstanceRequest {
    fn test(&self) -> Option<&str> {
        self.subject.as_ref()?.test.as_deref()
    }

    fn check(&self, headers: &RequestHeaders) -> Result<()> {
        let labels = [
            ("`scenario`", Some(self.scenario.as_str())),
            ("`snapshot`", self.snapshot.as_deref()),
            (
                "`subject.id`",
                self.subject.as_ref().map(|subject| subject.id.as_str()),
            ),
            ("`subject.test`", self.test()),
            ("Idempotency-Key", headers.idempotency_key.as_deref()),
        ];
        for (what, text) in labels {
            if let Some(text) = text {
                names::check(what, text, names::label)?;
            }
        }
        if let Some(ttl) = self.ttl_seconds {
            names::check_range("`ttlSeconds`", ttl, 1, limits::TTL_SECONDS)?;
        }
        if self.url.is_some() && self.deployment.is_some() {
            return Err(Error::invalid("give `deployment` or `url`, not both"));
        }
        if self.recipes.is_some() && self.snapshot.is_some() {
            return Err(Error::invalid("give `snapshot` or `recipes`, not both"));
        }
        Ok(())
    }

    /// Secrets are left out, since a digest of them could be guessed at. A variable may be one,
    /// but its value tells two requests apart, as a recipe's text does.
    fn digest(&self, app_id: AppId) -> Uuid {
        let without_secrets = Self {
            secret: None,
            headers: HeaderFields::new(),
            ..self.clone()
        };
        ids::derived_id(app_id.0, &[&json::text(&without_secrets)])
    }
}
