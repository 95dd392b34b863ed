//! Who acts, and an instance of their own for each trajectory.

use std::time::Duration;

use anyhow::{Result, anyhow};
use setpiece_checks::http::{Actor, parse_base_url};
use setpiece_common::text::{sha256_hex, variable_name};
use setpiece_stories::Story;
use setpiece_stories::acting::{Acting, Command, Player, Stage, Visitor};
use setpiece_stories::catalog::Catalog;
use setpiece_stories::model::{Model, Tokens};
use setpiece_stories::runner::{INTERRUPTED, Performer};
use setpiece_stories::trajectory::Trajectory;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::args::duration;
use crate::checks::instances::{HeldInstances, InstanceArgs, fixed_login};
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
    /// The most requests that the model may make for one story
    #[arg(long, value_name = "N", default_value_t = 20, conflicts_with = "actor", value_parser = clap::value_parser!(u16).range(1..=1_000))]
    max_steps: u16,
    /// The most characters of a body that the model is shown
    #[arg(
        long,
        value_name = "N",
        default_value_t = 8_000,
        conflicts_with = "actor"
    )]
    max_body: usize,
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
    pub borrow: InstanceArgs,
}

fn service(text: &str) -> Result<(String, Option<Url>), setpiece_checks::http::InvalidBaseUrl> {
    let (name, url) = text
        .split_once('=')
        .map_or((text, None), |(name, url)| (name, Some(url)));
    Ok((
        name.trim().to_lowercase(),
        url.map(parse_base_url).transpose()?,
    ))
}

pub struct Troupe<'a> {
    pub acting: &'a Acting<'a>,
    pub args: &'a ActingArgs,
    pub login: Actor,
    /// With `--scenario`.
    pub context: Option<&'a Context>,
    pub signals: Signals,
    pub stop: &'a CancellationToken,
}

impl ActingArgs {
    pub async fn acting<'a>(&self, catalog: &'a Catalog, model: &'a Model) -> Result<Acting<'a>> {
        let player = match &self.actor {
            Some(line) => Player::Command(Command {
                line: line.clone(),
                time_limit: self.time_limit,
            }),
            None if self.base_url.is_none() && self.borrow.scenario.is_none() => {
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
                    outline = crate::checks::openapi::read_document(spec)
                        .await?
                        .outline()
                        .into();
                }
                Player::Model(Visitor {
                    model,
                    steps: self.max_steps,
                    body_limit: self.max_body,
                    outline,
                })
            }
        };
        Ok(Acting {
            catalog,
            player,
            services: self.service.iter().cloned().collect(),
            seed: 0,
        })
    }

    pub fn login(&self) -> Result<Actor> {
        let unset = |tag| {
            usage(format!(
                "SETPIECE_CREDENTIAL_{} is not set",
                variable_name(tag)
            ))
        };
        self.credential
            .as_deref()
            .map_or(Ok(Actor::default()), |tag| {
                fixed_login(tag).ok_or_else(|| unset(tag))
            })
    }

    pub fn target(&self, app: Option<&str>) -> String {
        sha256_hex(setpiece_core::json::text(&(
            app,
            &self.base_url,
            &self.service,
            self.borrow.source(),
        )))
    }

    /// Scores of different actors are not compared. A command is named by its hash, since it may hold a key.
    pub fn label(&self, model: &Model) -> String {
        let actor = match &self.actor {
            Some(line) => format!("command {}", &sha256_hex(line)[..6]),
            None => format!("{}, up to {} requests", model.name, self.max_steps),
        };
        actor
            + &self
                .credential
                .as_ref()
                .map(|tag| format!(", as {tag}"))
                .unwrap_or_default()
    }
}

impl Troupe<'_> {
    async fn act(
        &self,
        story: &Story,
        number: u32,
        stage: &Stage,
        tokens: &mut Tokens,
    ) -> setpiece_stories::Result<Trajectory> {
        self.stop
            .run_until_cancelled(self.acting.perform(story, number, stage, tokens))
            .await
            .unwrap_or(Err(INTERRUPTED.into()))
    }
}

impl Performer for Troupe<'_> {
    async fn perform(
        &self,
        story: &Story,
        number: u32,
        tokens: &mut Tokens,
    ) -> setpiece_stories::Result<Trajectory> {
        let mut stage = Stage {
            actor: self.login.clone(),
            base_url: self.args.base_url.clone(),
            ..Stage::default()
        };
        let Some((context, scenario)) = self.context.zip(self.args.borrow.scenario.as_ref()) else {
            return self.act(story, number, &stage, tokens).await;
        };
        let mut loans = HeldInstances::new(context, &self.args.borrow, None, self.signals.fork());
        let attempt = async {
            stage.actor = loans
                .acquire(scenario)
                .await
                .map_err(|error| anyhow!("no instance of `{scenario}`: {error:#}"))?;
            if stage.base_url.is_none() {
                stage.base_url = loans.origin().await?;
            }
            let mut handover = None;
            if self.args.actor.is_some() {
                stage.env = handover
                    .insert(loans.write_files(self.acting.stand_in_host(story)).await?)
                    .env
                    .clone();
            }
            self.act(story, number, &stage, tokens)
                .await
                .map_err(anyhow::Error::msg)
        };
        let trajectory = attempt.await;
        loans.release_all().await;
        trajectory.map_err(|error| {
            if self.stop.is_cancelled() {
                INTERRUPTED.into()
            } else {
                format!("{error:#}")
            }
        })
    }
}
