//! Bringing instances up for a check, and tearing them down whatever happens.

use std::cell::Cell;

use anyhow::{Result, anyhow};
use setpiece_checks::http::Actor;
use setpiece_client::{Acquired, InstanceFiles, Logins, acquire, release, token_values};
use setpiece_common::text::variable_name;
use setpiece_core::sdk::Login;
use setpiece_core::settings::variable;
use url::Url;

use crate::args::{SourceArgs, UpArgs};
use crate::context::Context;
use crate::exit::{self, Code, usage};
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
    #[command(flatten)]
    source: SourceArgs,
}

/// A login that is given, so that no instance is needed.
pub fn fixed_login(tag: &str) -> Option<Actor> {
    let value = variable(&format!("SETPIECE_CREDENTIAL_{}", variable_name(tag)))?;
    Some(Actor {
        headers: vec![("authorization".into(), value)],
        ..Actor::default()
    })
}

/// The login that `--credential` names.
pub fn required_login(tag: &str) -> Result<Actor> {
    let name = variable_name(tag);
    fixed_login(tag).ok_or_else(|| usage(format!("SETPIECE_CREDENTIAL_{name} is not set")))
}

impl InstanceArgs {
    /// The options that say where the instances come from.
    pub fn source(&self) -> Vec<Option<&String>> {
        let SourceArgs {
            target,
            snapshot,
            variables,
            ..
        } = &self.source;
        let mut options = vec![
            target.deployment.as_ref(),
            snapshot.as_ref(),
            target.url.as_ref(),
        ];
        options.extend(variables.set.iter().chain(&variables.set_env).map(Some));
        options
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
    /// Where the check sends its requests and its logins. If it is not set, `acquire` sets it to the
    /// project's `baseUrl`, or to the origin of the endpoint.
    pub base_url: Option<Url>,
    acquired: Vec<Acquired>,
    first_login: Option<Login>,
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
            base_url: None,
            acquired: Vec::new(),
            first_login: None,
        }
    }

    /// Brings an instance up, and gives its user.
    pub async fn acquire(&mut self, scenario: &str) -> Result<Actor> {
        let logins = Logins::of(self.context.project()?, self.base_url.clone())?;
        let up = UpArgs {
            source: self.args.source.clone(),
            ..UpArgs::default()
        };
        let client = &self.context.client;
        let interrupted = || anyhow!("interrupted");
        let preparing = input::up_request(&self.context, scenario, &up);
        let mut request = self
            .signals
            .unless_interrupted(preparing)
            .await
            .ok_or_else(interrupted)??;
        request.body.heartbeat = true;
        let acquired = acquire(client, &request, &mut self.signals)
            .await?
            .ok_or_else(interrupted)?;
        acquired.ensure_up()?;
        self.acquired.push(acquired);

        let instance = &self.acquired[self.acquired.len() - 1].instance.value;
        let logging_in = logins.log_in(client, instance, None);
        let login = self
            .signals
            .unless_interrupted(logging_in)
            .await
            .ok_or_else(interrupted)??;
        let base_url = logins.base_url(instance);
        let actor = Actor {
            headers: login.headers.clone(),
            cookies: login.cookie_pairs(),
            local_storage: base_url
                .iter()
                .flat_map(|url| login.local_storage(url))
                .collect(),
            values: token_values(instance),
        };
        self.base_url = self.base_url.take().or(base_url);
        self.first_login.get_or_insert(login);
        Ok(actor)
    }

    /// Writes the first instance and its login to files, for a command to read.
    pub fn write_files(&self, cookie_host: Option<&str>) -> Result<InstanceFiles> {
        let (Some(first), Some(login)) = (self.acquired.first(), self.first_login.clone()) else {
            return Err(anyhow!("no instance has been acquired"));
        };
        Ok(InstanceFiles::write(
            &self.context.client,
            &first.instance,
            login,
            cookie_host,
        )?)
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
