//! From what a caller wants to the request that asks for an instance.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::value::RawValue;
use setpiece_core::recipe::{Overrides, RecipeFile};
use setpiece_core::settings::variable;
use setpiece_database::Database;
use setpiece_queue::use_cases::provision::InstanceRequest;
use setpiece_queue::use_cases::view::Instance;
use uuid::Uuid;

use crate::api::{Answer, Client, RESTART_PATIENCE};
use crate::database::AppDatabase;
use crate::error::{Error, Result};
use crate::files::repository_root;
use crate::project::Project;
use crate::recipes::read_recipes;
use crate::target::{AskForSecret, Target};

const DEFAULT_RECIPES: &str = "autonoma/scenario-recipes.json";

/// Where a caller's instances come from, as far as the caller has said.
#[derive(Default)]
pub struct SourceOptions {
    /// Where the data is made.
    pub target: Target,
    /// Which upload of recipes to use. By default, the active one.
    pub snapshot: Option<String>,
    /// A file or a folder of recipes to use in place of the uploaded ones.
    pub recipes: Option<PathBuf>,
}

/// An app, a deployment and recipes, from which any number of instances can be asked for.
#[derive(Clone)]
pub struct Source {
    /// The name of the app.
    pub app: String,
    /// The caller's own recipes, unless uploaded ones are used.
    pub recipes: Option<Arc<RecipeFile>>,
    /// The app's database, if the caller has named it.
    pub(crate) database: Option<Database>,
    /// Whether Setpiece itself makes the rows there.
    pub(crate) is_built_in: bool,
    target: Target,
    snapshot: Option<String>,
}

/// A request for an instance that is ready to be sent.
pub struct UpRequest {
    /// The name of the app.
    pub app: String,
    /// The body of the request.
    pub body: InstanceRequest,
}

impl Source {
    /// Reads the recipes, if the caller has any, and works out the app.
    pub async fn open(
        client: &Client,
        project: &Project,
        options: SourceOptions,
        ask_for_secret: AskForSecret,
    ) -> Result<Self> {
        let mut target = options.target.or_project(project)?;
        let built_in = target.use_built_in(client, project).await?;
        let is_built_in = built_in.is_some();
        let mut path = options.recipes;
        if path.is_none() && options.snapshot.is_none() {
            path = if is_built_in {
                Some(project_recipes(project)?)
            } else {
                choose_recipes(client, project, &target)?
            };
        }
        let mut recipes = None;
        if let Some(path) = path {
            let file = read_recipes(&path)?;
            for warning in &file.warnings {
                client.warn_once(warning.to_string());
            }
            recipes = Some(Arc::new(file));
        }
        let database = match built_in {
            Some(database) => {
                remove_abandoned(client, &database).await?;
                Some(database)
            }
            None => match AppDatabase::named(target.database.as_deref(), project)? {
                Some(named) => Some(named.connect().await?),
                None => None,
            },
        };
        Ok(Self {
            database,
            is_built_in,
            app: target.app(client, ask_for_secret, RESTART_PATIENCE).await?,
            recipes,
            target,
            snapshot: options.snapshot,
        })
    }

    /// The request for one instance of a scenario. It has no subject, and the default lifetime.
    pub fn request(&self, scenario: &str, variables: Overrides) -> Result<UpRequest> {
        let mut recipes = None;
        if let Some(file) = &self.recipes {
            let list = format!("[{}]", file.recipe(scenario)?.as_written());
            recipes = Some(RawValue::from_string(list).expect("a recipe that was parsed is JSON"));
        }
        let target = self.target.clone();
        let body = InstanceRequest {
            scenario: scenario.to_owned(),
            deployment: target.deployment,
            snapshot: self.snapshot.clone(),
            url: target.url,
            secret: target.secret,
            headers: target.headers,
            recipes,
            variables,
            ..InstanceRequest::default()
        };
        let app = self.app.clone();
        Ok(UpRequest { app, body })
    }
}

/// Removes what runs have left whose homes are gone, as happens when a CI machine is thrown away.
pub async fn remove_abandoned(client: &Client, database: &Database) -> Result<()> {
    let sweep = database.sweep().await?;
    if !sweep.removed.is_empty() {
        let ids = sweep.removed.join(", ");
        client.reporter().note(&format!(
            "Removed the rows that earlier runs had left: {ids}."
        ));
    }
    for (id, cause) in sweep.failed {
        client.warn_once(format!(
            "the rows that instance {id} has left cannot be removed: {cause}"
        ));
    }
    Ok(())
}

/// The recipes of a caller who has named none. `None` stands for the uploaded ones.
fn choose_recipes(client: &Client, project: &Project, target: &Target) -> Result<Option<PathBuf>> {
    if let Some(path) = project.recipes()? {
        return Ok(Some(path));
    }
    let beside = default_recipes()?;
    if target.url.is_none() {
        if let Some(path) = beside.filter(|_| !client.is_embedded()) {
            client.reporter().note(&format!(
                "Using the server's recipes, and not {}. To use that file, give `--recipes` or name it in setpiece.yaml.",
                path.display()
            ));
        }
        return Ok(None);
    }
    // Any other app has been set up, so its recipes may be stored.
    if beside.is_none() && target.is_repository_app(client) {
        return Err(Error::NoRecipeFile(DEFAULT_RECIPES));
    }
    Ok(beside)
}

/// The recipes that a command works on if it is given none: the project's, or the usual file.
pub fn project_recipes(project: &Project) -> Result<PathBuf> {
    match project.recipes()? {
        Some(path) => Ok(path),
        None => default_recipes()?.ok_or(Error::NoRecipeFile(DEFAULT_RECIPES)),
    }
}

/// Looks in the working folder, and then at the top of the checkout.
fn default_recipes() -> Result<Option<PathBuf>> {
    let places = [
        PathBuf::from(DEFAULT_RECIPES),
        repository_root()?.join(DEFAULT_RECIPES),
    ];
    Ok(places.into_iter().find(|path| path.exists()))
}

impl UpRequest {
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

/// A duration as the API takes it.
pub fn whole_seconds(duration: Duration) -> u32 {
    u32::try_from(duration.as_secs()).unwrap_or(u32::MAX)
}
