//! Who acts, and an instance of their own for each trajectory.

use std::time::Duration;

use anyhow::{Result, anyhow};
use setpiece_checks::http::{Actor, InvalidBaseUrl, parse_base_url};
use setpiece_client::InstanceFiles;
use setpiece_common::json;
use setpiece_common::text::sha256_hex;
use setpiece_stories::acting::{Acting, ActorKind, CommandActor, Environment, ModelActor};
use setpiece_stories::catalog::Catalog;
use setpiece_stories::model::Model;
use setpiece_stories::runner::{TrajectoryError, TrajectorySource};
use setpiece_stories::trajectory::Trajectory;
use setpiece_stories::{Story, Tokens};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::browser::BrowserArgs;
use crate::args::duration;
use crate::checks::instances::{HeldInstances, InstanceArgs, Teardowns, required_login};
use crate::checks::openapi::read_document;
use crate::context::Context;
use crate::exit::usage;
use crate::signals::Signals;

#[derive(clap::Args)]
#[command(next_help_heading = "Acting")]
pub struct ActingArgs {
    /// Where the app is. By default, the origin of the instance's SDK endpoint
    #[arg(long, value_name = "URL", value_parser = parse_base_url)]
    base_url: Option<Url>,
    /// The app's OpenAPI document, as a file or a URL. By default, `openapi.json` under the base URL
    #[arg(long, value_name = "SPEC", conflicts_with = "actor")]
    openapi: Option<String>,
    /// The most requests or actions that the model may make for one story
    #[arg(long, value_name = "N", default_value_t = 20, conflicts_with = "actor", value_parser = clap::value_parser!(u16).range(1..=1_000))]
    max_steps: u16,
    /// The most characters of a body that the model is shown at once. For a page in the browser, the default is 20000
    #[arg(
        long,
        value_name = "N",
        default_value_t = 8_000,
        default_value_if("browser", "true", "20000"),
        conflicts_with = "actor"
    )]
    max_body: usize,
    #[command(flatten)]
    browser: BrowserArgs,
    /// A shell command that acts in place of the model. It gets the briefing on standard input, and prints a trajectory
    #[arg(long, value_name = "CMD")]
    actor: Option<String>,
    /// For one run of --actor
    #[arg(long, default_value = "10m", requires = "actor", value_parser = duration)]
    time_limit: Duration,
    /// Where a service that chaos names is. With no URL, it is the app. Can be repeated
    #[arg(long, value_name = "NAME[=URL]", value_parser = service)]
    service: Vec<(String, Option<Url>)>,
    /// With no --scenario, log in with SETPIECE_CREDENTIAL_<TAG>
    #[arg(long, value_name = "TAG", conflicts_with = "scenario")]
    credential: Option<String>,
    #[command(flatten)]
    pub instances: InstanceArgs,
}

fn service(text: &str) -> Result<(String, Option<Url>), InvalidBaseUrl> {
    let (name, url) = match text.split_once('=') {
        Some((name, url)) => (name, Some(parse_base_url(url)?)),
        None => (text, None),
    };
    Ok((name.trim().to_lowercase(), url))
}

/// Acts each trajectory out. With `--scenario`, each gets an instance of its own.
pub struct ProvisioningActor<'a> {
    pub acting: &'a Acting<'a>,
    pub args: &'a ActingArgs,
    pub login: Actor,
    /// With `--scenario`.
    pub context: Option<&'a Context>,
    pub teardowns: &'a Teardowns,
    pub signals: Signals,
    pub stop: &'a CancellationToken,
}

impl ActingArgs {
    pub async fn acting<'a>(&self, catalog: &'a Catalog, model: &'a Model) -> Result<Acting<'a>> {
        let actor = match &self.actor {
            Some(line) => ActorKind::Command(CommandActor {
                line: line.clone(),
                time_limit: self.time_limit,
            }),
            None if self.base_url.is_none() && self.instances.scenario.is_none() => {
                return Err(usage(
                    "give `--scenario` for fresh data, or at least `--base-url`",
                ));
            }
            None if self.service.iter().any(|(_, url)| url.is_some()) => {
                return Err(usage(
                    "the model calls the app alone, so `--service NAME=URL` goes with `--actor`",
                ));
            }
            None => {
                let mut outline = OnceCell::new();
                if let Some(spec) = &self.openapi {
                    outline = read_document(spec).await?.outline().into();
                }
                ActorKind::Model(Box::new(ModelActor {
                    model,
                    steps: self.max_steps,
                    body_limit: self.max_body,
                    outline,
                    browsing: self.browser.start().await?,
                }))
            }
        };
        Ok(Acting {
            catalog,
            actor,
            services: self.service.iter().cloned().collect(),
            seed: 0,
        })
    }

    /// The login of `--credential`, or none.
    pub fn login(&self) -> Result<Actor> {
        match &self.credential {
            Some(tag) => required_login(tag),
            None => Ok(Actor::default()),
        }
    }

    /// A hash of all that says where the app is.
    pub fn target(&self, app: Option<&str>) -> String {
        let place = (app, &self.base_url, &self.service, self.instances.source());
        sha256_hex(json::text(&place))
    }

    /// Scores of different actors are not compared. A command is named by its hash, since it may hold a key.
    pub fn label(&self, model: &Model) -> String {
        let actor = match &self.actor {
            Some(line) => format!("command {}", &sha256_hex(line)[..6]),
            None if self.browser.browser => {
                format!(
                    "{} in a browser, up to {} actions",
                    model.name, self.max_steps
                )
            }
            None => format!("{}, up to {} requests", model.name, self.max_steps),
        };
        match &self.credential {
            Some(tag) => format!("{actor}, as {tag}"),
            None => actor,
        }
    }
}

impl ProvisioningActor<'_> {
    async fn act(
        &self,
        story: &Story,
        number: u32,
        environment: &Environment,
        tokens: &mut Tokens,
    ) -> Result<Trajectory, TrajectoryError> {
        let acting = self.acting.perform(story, number, environment, tokens);
        match self.stop.run_until_cancelled(acting).await {
            Some(trajectory) => Ok(trajectory?),
            None => Err(TrajectoryError::Interrupted),
        }
    }

    /// Brings an instance up and puts it into `environment`. The files, which a command reads the
    /// instance from, are removed when they are dropped.
    async fn provision(
        &self,
        scenario: &str,
        story: &Story,
        held: &mut HeldInstances<'_>,
        environment: &mut Environment,
    ) -> Result<Option<InstanceFiles>> {
        held.base_url = self.args.base_url.clone();
        environment.actor = held
            .acquire(scenario)
            .await
            .map_err(|error| anyhow!("no instance of `{scenario}`: {error:#}"))?;
        environment.base_url = held.base_url.clone();
        if self.args.actor.is_none() {
            return Ok(None);
        }
        let files = held.write_files(self.acting.proxy_host(story))?;
        environment.env = files.env.clone();
        Ok(Some(files))
    }
}

impl TrajectorySource for ProvisioningActor<'_> {
    async fn trajectory(
        &self,
        story: &Story,
        number: u32,
        tokens: &mut Tokens,
    ) -> Result<Trajectory, TrajectoryError> {
        let mut environment = Environment {
            actor: self.login.clone(),
            base_url: self.args.base_url.clone(),
            env: Vec::new(),
        };
        let (Some(context), Some(scenario)) = (self.context, &self.args.instances.scenario) else {
            return self.act(story, number, &environment, tokens).await;
        };

        let mut held = HeldInstances::new(context, &self.args.instances, None, self.signals.fork());
        let trajectory = match self
            .provision(scenario, story, &mut held, &mut environment)
            .await
        {
            Ok(_files) => self.act(story, number, &environment, tokens).await,
            Err(error) => Err(TrajectoryError::Setup(error.into())),
        };
        held.release_all(self.teardowns).await;
        if trajectory.is_err() && self.stop.is_cancelled() {
            return Err(TrajectoryError::Interrupted);
        }
        trajectory
    }
}
