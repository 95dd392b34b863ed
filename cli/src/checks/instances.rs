//! Bringing instances up for a check, and tearing them down whatever happens.

use std::cell::Cell;

use anyhow::{Result, anyhow};
use serde_json::value::RawValue;
use setpiece_checks::http::Actor;
use setpiece_checks::scope::Scope;
use setpiece_checks::value::{Json, parse_lenient};
use setpiece_client::{Acquired, InstanceFiles, Lifetime, Login, acquire, endpoint_url, release};
use setpiece_common::text::variable_name;
use setpiece_core::settings::variable;
use url::Url;

use crate::args::{HeaderArgs, UpArgs};
use crate::context::Context;
use crate::exit::{self, Code};
use crate::globals::Globals;
use crate::signals::Signals;
use crate::{input, output};

/// Where a check's instances come from.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Fresh data")]
pub struct InstanceArgs {
    /// Bring this scenario up first, act as its user, and tear it down afterwards
    #[arg(long, value_name = "NAME")]
    pub scenario: Option<String>,
    /// By default, `default`
    #[arg(long, conflicts_with = "url")]
    deployment: Option<String>,
    /// By default, the active one
    #[arg(long, conflicts_with = "recipes")]
    snapshot: Option<String>,
    /// An SDK endpoint to use with no set-up, as for `run`
    #[arg(long)]
    url: Option<String>,
    /// A recipe file, as for `run`
    #[arg(long, value_name = "FILE")]
    recipes: Option<std::path::PathBuf>,
    #[command(flatten)]
    headers: HeaderArgs,
}

/// A login that is given, so that no instance is needed.
pub fn fixed_login(tag: &str) -> Option<Actor> {
    let value = variable(&format!("SETPIECE_CREDENTIAL_{}", variable_name(tag)))?;
    Some(Actor {
        headers: vec![("authorization".into(), value)],
        ..Actor::default()
    })
}

impl InstanceArgs {
    /// The options that say where the instances come from.
    pub fn source(&self) -> [&Option<String>; 3] {
        [&self.deployment, &self.snapshot, &self.url]
    }

    /// Runs `work` as the user of a new instance of `--scenario`, or as nobody.
    pub async fn with_actor<T>(
        &self,
        globals: &Globals,
        teardowns: &Teardowns,
        signals: &mut Signals,
        work: impl AsyncFnOnce(Actor, &mut Signals) -> T,
    ) -> Result<T> {
        let Some(scenario) = &self.scenario else {
            return Ok(work(Actor::default(), signals).await);
        };
        let with_instance = async |context: &Context| {
            let mut held = HeldInstances::new(context, self, None, signals.fork());
            let result = match held.acquire(scenario).await {
                Ok(actor) => Ok(work(actor, signals).await),
                Err(error) => Err(error),
            };
            held.release_all(teardowns).await;
            result
        };
        globals
            .connect(setpiece_queue::Role::Command, with_instance)
            .await
    }
}

/// How the teardowns of all of a command's instances have gone.
#[derive(Default)]
pub struct Teardowns {
    has_left_data: Cell<bool>,
}

impl Teardowns {
    /// The exit code of a command whose checks have given `code`.
    pub fn exit_code(&self, code: Code) -> Code {
        if code != exit::DONE || !self.has_left_data.get() {
            return code;
        }
        output::note(
            "error: the checks passed, but their data was not removed, and only this machine has the teardown token",
        );
        exit::FAILED
    }
}

/// The instances that one check has acquired. `release_all` must follow.
pub struct HeldInstances<'a> {
    context: Context,
    args: &'a InstanceArgs,
    signals: Signals,
    acquired: Vec<Acquired>,
}

impl<'a> HeldInstances<'a> {
    /// `app` counts unless the command line names one.
    pub fn new(
        context: &Context,
        args: &'a InstanceArgs,
        app: Option<&str>,
        signals: Signals,
    ) -> Self {
        Self {
            context: Context {
                app: context.app.clone().or(app.map(str::to_owned)),
                ..context.clone()
            },
            args,
            signals,
            acquired: Vec::new(),
        }
    }

    /// Brings an instance up, and gives its user.
    pub async fn acquire(&mut self, scenario: &str) -> Result<Actor> {
        let InstanceArgs {
            deployment,
            snapshot,
            url,
            recipes,
            headers,
            ..
        } = self.args.clone();
        let up = UpArgs {
            scenario: scenario.to_owned(),
            deployment,
            snapshot,
            url,
            recipes,
            headers,
            ..UpArgs::default()
        };
        let interrupted = || anyhow!("interrupted");
        let request = self
            .signals
            .unless_interrupted(input::up_request(
                &self.context,
                up,
                Lifetime::WhileCallerLives,
            ))
            .await
            .ok_or_else(interrupted)??;
        let acquired = acquire(&self.context.client, &request, &mut self.signals)
            .await?
            .ok_or_else(interrupted)?;
        acquired.ensure_up()?;

        let actor = actor_of(&acquired);
        self.acquired.push(acquired);
        Ok(actor)
    }

    /// The origin of the first instance's SDK endpoint, which is usually the app's.
    pub async fn origin(&self) -> Result<Option<Url>> {
        let Some(first) = self.acquired.first() else {
            return Ok(None);
        };
        let endpoint = endpoint_url(&self.context.client, &first.instance.value).await?;
        Ok(endpoint.and_then(|url| url.join("/").ok()))
    }

    /// Writes the first instance and its login to files, for a command to read.
    pub async fn write_files(&self, cookie_host: Option<&str>) -> Result<InstanceFiles> {
        let first = self
            .acquired
            .first()
            .ok_or_else(|| anyhow!("no instance has been acquired"))?;
        Ok(InstanceFiles::write(&self.context.client, &first.instance, cookie_host).await?)
    }

    pub async fn release_all(self, teardowns: &Teardowns) {
        let clean_up = async |acquired: &Acquired| {
            release(
                &self.context.client,
                acquired.instance.value.id,
                &mut self.signals.fork(),
            )
            .await
        };
        let are_removed = futures_util::future::join_all(self.acquired.iter().map(clean_up)).await;
        // A server goes on trying, so there the warning is enough.
        if are_removed.contains(&false) && self.context.client.is_embedded() {
            teardowns.has_left_data.set(true);
        }
    }
}

/// An instance's login, and the values that a check's tokens get from it.
fn actor_of(acquired: &Acquired) -> Actor {
    let instance = &acquired.instance.value;
    let id = instance.id.to_string();
    let mut values = Scope::default();
    values.set("testRunShortId", setpiece_core::ids::short_id(&id));
    values.set("testRunId", id);
    if let Json::Object(variables) = parse_part(&instance.resolved_variables) {
        values.0.extend(variables);
    }
    values.set("refs", parse_part(&instance.refs));
    values.set("auth", parse_part(&instance.auth));
    values.set("metadata", parse_part(&instance.metadata));

    let login = Login::of(instance);
    Actor {
        headers: login.headers(),
        cookies: login.cookies(),
        values,
    }
}

/// A part of the instance, with its numbers as the endpoint sent them.
fn parse_part(part: &Option<Box<RawValue>>) -> Json {
    let parsed = part.as_ref().and_then(|part| parse_lenient(part.get()));
    parsed.unwrap_or_default()
}
