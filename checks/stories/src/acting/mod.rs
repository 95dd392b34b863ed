//! Acting a story out once, by the model or by the user's own command.

mod command;
mod visitor;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Map, Value};
use setpiece_common::json::plain;
use setpiece_common::text::closest;
use url::Url;

pub use command::Command;
pub use visitor::Visitor;

use super::catalog::Catalog;
use super::chaos::{Dice, Fault};
use super::composition::Scene;
use super::model::Tokens;
use super::proxy::{self, Proxy};
use super::trajectory::{Leg, Trajectory};
use super::veil::Veil;
use super::{Result, Story};
use setpiece_checks::http::Actor;
use setpiece_checks::scope::Scope;
use setpiece_checks::source::{At, Problem};
use setpiece_contracts::openapi::Outline;

pub enum Player<'a> {
    Model(Visitor<'a>),
    Command(Command),
}

pub struct Acting<'a> {
    pub catalog: &'a Catalog,
    pub player: Player<'a>,
    /// Where the services that stories name are, by their lower-case names. `None` is the app itself.
    pub services: BTreeMap<String, Option<Url>>,
    pub seed: u32,
}

/// Where one trajectory takes place, and as whom.
#[derive(Default)]
pub struct Stage {
    pub actor: Actor,
    pub base_url: Option<Url>,
    /// For a command.
    pub env: Vec<(&'static str, OsString)>,
}

/// A trajectory's proxies, by the service that each stands for.
#[derive(Default)]
struct Detours(HashMap<Url, Proxy>);

impl Detours {
    fn to<'a>(&'a self, service: &'a Url) -> &'a Url {
        self.0.get(service).map_or(service, |proxy| &proxy.url)
    }
}

impl<'a> Scene<'a> {
    fn stories(&self) -> impl Iterator<Item = &'a Story> {
        self.within.iter().copied().chain([self.story])
    }

    fn faults(&self) -> impl Iterator<Item = (&'a Story, &'a At<Fault>)> {
        self.stories()
            .flat_map(|story| story.chaos.iter().map(move |fault| (story, fault)))
    }

    fn briefing(&self, scope: &Scope) -> Result<Value> {
        let mut briefing = self.story.filled_briefing(scope)?;
        let around = self
            .within
            .iter()
            .map(|story| story.filled_briefing(scope))
            .collect::<Result<Vec<_>>>()?;
        if around
            .iter()
            .any(|briefing| *briefing != Value::Object(Map::new()))
        {
            briefing["part_of"] = around.into();
        }
        Ok(briefing)
    }
}

impl Acting<'_> {
    /// Where the fault's service is, unless it is the app.
    fn service(
        &self,
        story: &Story,
        fault: &At<Fault>,
    ) -> std::result::Result<Option<&Url>, Problem> {
        let name = fault
            .target
            .as_deref()
            .unwrap_or_default()
            .trim()
            .to_lowercase();
        let listed: Vec<_> = match story
            .context
            .as_ref()
            .and_then(|context| context.get("services"))
        {
            Some(Value::Array(names)) => names.iter().map(plain).collect(),
            Some(Value::Object(services)) => services.keys().cloned().collect(),
            other => other
                .iter()
                .flat_map(|names| names.as_str())
                .flat_map(|names| names.split(','))
                .map(String::from)
                .collect(),
        };
        let listed: Vec<_> = listed
            .iter()
            .map(|name| name.trim().to_lowercase())
            .collect();
        let meant = closest(
            &name,
            listed
                .iter()
                .chain(self.services.keys())
                .map(String::as_str),
        )
        .filter(|_| name != "app" && !name.contains('/'));
        let message = match (self.services.get(&name), meant) {
            (None, Some(meant)) if meant == name => format!(
                "the fault is for the service `{name}`. If that is the app itself, give `--service {name}`. If your `--actor` calls it, give `--service {name}=URL`"
            ),
            (None, Some(meant)) => format!("there is no service `{name}`; did you mean `{meant}`?"),
            (service, _) => return Ok(service.and_then(Option::as_ref)),
        };
        Err(story.problem(fault.line, message))
    }

    /// Whether the model has had to guess at the API.
    pub fn has_guessed(&self) -> bool {
        matches!(&self.player, Player::Model(visitor) if visitor.outline.get().is_some_and(Outline::is_empty))
    }

    /// The faults that could not be injected.
    pub fn check(&self, story: &Story) -> Vec<Problem> {
        story
            .chaos
            .iter()
            .filter_map(|fault| self.service(story, fault).err())
            .collect()
    }

    /// The host under which the actor reaches the app, if that is not the app's own.
    pub fn stand_in_host(&self, story: &Story) -> Option<&'static str> {
        let is_for_app = |story: &&Story| {
            story
                .chaos
                .iter()
                .any(|fault| matches!(self.service(story, fault), Ok(None)))
        };
        self.catalog
            .family(story)
            .iter()
            .any(is_for_app)
            .then_some(proxy::HOST)
    }

    fn faults(&self, scene: &Scene, stage: &Stage) -> Result<Vec<(Url, Fault)>> {
        let aimed = |(story, fault)| {
            let service = self
                .service(story, fault)
                .map_err(|problem| problem.to_string())?
                .or(stage.base_url.as_ref());
            Ok((
                service
                    .ok_or("chaos needs the app's address; give `--base-url`")?
                    .clone(),
                fault.value.clone(),
            ))
        };
        scene.faults().map(aimed).collect()
    }

    pub async fn perform(
        &self,
        story: &Story,
        number: u32,
        stage: &Stage,
        tokens: &mut Tokens,
    ) -> Result<Trajectory> {
        let scenes = self.catalog.scenes(story);
        let faults = scenes
            .iter()
            .map(|scene| self.faults(scene, stage))
            .collect::<Result<Vec<_>>>()?;
        let dice = Arc::new(Mutex::new(Dice::new(self.seed, &story.id, number)));
        let mut detours = Detours::default();
        for (service, _) in faults.iter().flatten() {
            if !detours.0.contains_key(service) {
                let proxy = Proxy::start(service, dice.clone()).await;
                detours.0.insert(
                    service.clone(),
                    proxy.map_err(|error| format!("cannot start the chaos proxy: {error}"))?,
                );
            }
        }

        // A story's own words are searched only for what is written in it: an instance's password may be `admin`.
        let for_story = Veil::of(story, self.catalog);
        let mut veil = for_story.clone();
        veil.learn_login(&stage.actor);
        let masked = Scope(
            veil.mask(stage.actor.values.clone().into())
                .as_object()
                .cloned()
                .unwrap_or_default(),
        );
        // Nothing is acted out that could not be judged.
        self.catalog
            .family(story)
            .iter()
            .try_for_each(|story| story.filled_statements(&masked).map(drop))?;

        let (mut legs, mut visit) = (Vec::new(), None);
        for (scene, faults) in scenes.iter().zip(faults) {
            dice.lock().unwrap_or_else(PoisonError::into_inner).faults = faults;
            let mut leg = Leg {
                story: scene.story.id.clone(),
                ..Leg::default()
            };
            match &self.player {
                Player::Command(command) => {
                    let briefing = scene.briefing(&Scope(stage.actor.values.clone()))?;
                    let call = command::Call {
                        story: &leg.story,
                        number,
                        briefing,
                        stage,
                        detours: &detours,
                        services: &self.services,
                    };
                    leg.events = command.run(call, &mut veil).await?;
                }
                Player::Model(visitor) => {
                    let visit = match &mut visit {
                        Some(visit) => visit,
                        None => visit.insert(visitor.arrive(stage, &detours, &scenes).await?),
                    };
                    let briefing =
                        super::model::quoted(&for_story.known_in(scene.briefing(&masked)?));
                    visit.pursue(&briefing, &mut leg, &mut veil, tokens).await?;
                }
            }
            leg.chaos_injected =
                std::mem::take(&mut dice.lock().unwrap_or_else(PoisonError::into_inner).injected);
            leg.chaos_injected
                .iter_mut()
                .for_each(|injected| injected.request = veil.mask_text(&injected.request));
            if visit.is_some() {
                visitor::check_reached(&leg)?;
            }
            legs.push(leg);
        }
        // A later event may have shown what in an earlier one was a credential.
        for event in legs.iter_mut().flat_map(|leg| &mut leg.events) {
            *event = veil.known_in(event.take());
        }
        Ok(Trajectory {
            instance: stage.actor.values.get("testRunId").map(plain),
            values: masked.0,
            legs,
        })
    }
}
