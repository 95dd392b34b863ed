//! From what a caller wants to the request that asks for an instance.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::value::RawValue;
use setpiece_core::settings::variable;
use setpiece_core::vault::Secret;
use setpiece_queue::use_cases::apps::NewApp;
use setpiece_queue::use_cases::deployments::HeaderFields;
use setpiece_queue::use_cases::provision::InstanceRequest;
use setpiece_queue::use_cases::view::{Instance, Subject};
use uuid::Uuid;

use crate::api::{Answer, Client, RESTART_PATIENCE};
use crate::apps::{add_app, app_exists, choose_app, repository_app_name};
use crate::error::{Error, Result};
use crate::files::{read_recipe_file, repository_root};

const DEFAULT_RECIPES: &str = "autonoma/scenario-recipes.json";

/// When an instance's data is removed, if no one asks for that.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    /// When it expires. It may outlive the process that asked for it.
    UntilExpiry,
    /// Soon after this process dies. Until then, the process sends heartbeats.
    WhileCallerLives,
}

/// Which instance a caller wants, and from where.
pub struct UpOptions {
    /// The app. If it is `None`, [`choose_app`] decides, or with `url` the checkout gets its own.
    pub app: Option<String>,
    /// The name of the scenario to make.
    pub scenario: String,
    /// Which running copy of the app gets the data. By default, the one named `default`.
    pub deployment: Option<String>,
    /// Which upload of recipes to use. By default, the active one.
    pub snapshot: Option<String>,
    /// How long the instance may live.
    pub ttl: Option<Duration>,
    /// Whether the instance ends with this process.
    pub lifetime: Lifetime,
    /// What the instance is for, such as a CI run. Instances can be found and removed by it.
    pub subject: Option<Subject>,
    /// The address of the app's SDK endpoint, to use in place of a stored deployment.
    pub url: Option<String>,
    /// The secret that signs the calls to `url`. It is ignored without `url`.
    pub secret: Option<Secret>,
    /// Extra headers for the calls to `url`.
    pub headers: HeaderFields,
    /// A recipe file to use in place of the uploaded recipes.
    pub recipes: Option<PathBuf>,
}

/// A request for an instance that is ready to be sent.
pub struct UpRequest {
    /// The name of the app.
    pub app: String,
    /// The body of the request.
    pub body: InstanceRequest,
}

impl UpRequest {
    /// Works out the app, and reads the recipe file if one is used.
    ///
    /// With a URL, no app and an embedded service, the checkout gets an app of its own the first
    /// time. That needs the endpoint's secret, which `ask_for_secret` is then called for.
    pub async fn prepare(
        client: &Client,
        mut options: UpOptions,
        ask_for_secret: impl FnOnce() -> Result<Secret>,
    ) -> Result<Self> {
        if options.url.is_none() {
            if !options.headers.is_empty() {
                return Err(Error::HeadersWithoutUrl);
            }
            options.secret = None;
        }
        let uses_repository_app = options.app.is_none() && client.is_embedded();

        if options.url.is_some() && options.recipes.is_none() && options.snapshot.is_none() {
            options.recipes = find_default_recipes()?;
            // Any other app has been set up, so its recipes may be stored.
            if options.recipes.is_none() && uses_repository_app {
                return Err(Error::NoRecipeFile(DEFAULT_RECIPES));
            }
        }
        let recipes = match &options.recipes {
            Some(path) => Some(read_one_recipe(path, &options.scenario)?),
            None => None,
        };

        let app = match &options.url {
            Some(url) if uses_repository_app => {
                let name = repository_app_name()?;
                if !app_exists(client, &name).await? {
                    let secret = ask_for_secret()?;
                    options.secret = Some(secret.clone());
                    let new_app = NewApp {
                        name: name.clone(),
                        url: url.clone(),
                        secret,
                        headers: options.headers.clone(),
                        max_concurrent: None,
                        max_live: None,
                    };
                    add_app(client, &new_app).await?;
                }
                name
            }
            _ => choose_app(client, options.app.as_deref(), RESTART_PATIENCE).await?,
        };

        let body = InstanceRequest {
            scenario: options.scenario,
            deployment: options.deployment,
            snapshot: options.snapshot,
            ttl_seconds: options.ttl.map(whole_seconds),
            subject: options.subject,
            heartbeat: options.lifetime == Lifetime::WhileCallerLives,
            url: options.url,
            secret: options.secret,
            headers: options.headers,
            recipes,
        };
        Ok(Self { app, body })
    }

    /// Sends the request, and returns the instance as it stands after at most `wait`. Its data
    /// may not have been made yet. [`acquire`](crate::acquire) also waits for that.
    pub async fn submit(&self, client: &Client, wait: Duration) -> Result<Answer<Instance>> {
        // The key makes it safe to send the request again after a restart of the server.
        let mut call = client
            .post(&[&"apps", &self.app, &"instances"])
            .json(&self.body)
            .header("idempotency-key", &Uuid::new_v4().to_string())
            .retry_for(RESTART_PATIENCE);
        if let Some(traceparent) = variable("TRACEPARENT") {
            call = call.header("traceparent", &traceparent);
        }
        // The endpoint at a new URL is asked for its models first, and may be slow to start.
        if self.body.url.is_some() {
            call.wait(wait).send().await
        } else {
            call.wait_with_timeout(wait).send().await
        }
    }
}

fn whole_seconds(duration: Duration) -> u32 {
    u32::try_from(duration.as_secs()).unwrap_or(u32::MAX)
}

/// Looks in the working folder, and then at the top of the checkout.
fn find_default_recipes() -> Result<Option<PathBuf>> {
    let places = [
        PathBuf::from(DEFAULT_RECIPES),
        repository_root()?.join(DEFAULT_RECIPES),
    ];
    Ok(places.into_iter().find(|path| path.exists()))
}

/// Checks the whole file, and returns a recipe file that holds only the recipe of `scenario`.
fn read_one_recipe(path: &Path, scenario: &str) -> Result<Box<RawValue>> {
    let file = read_recipe_file(path)?;
    let list = format!("[{}]", file.recipe(scenario)?.source);
    Ok(RawValue::from_string(list).expect("a recipe that was parsed is JSON"))
}
