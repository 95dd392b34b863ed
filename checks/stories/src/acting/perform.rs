//! One trajectory from start to end: its proxies, each of its legs, and the masking of all it saw.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Map, Value};
use setpiece_checks::scope::Scope;
use setpiece_checks::source::{At, Invalid, Problem};
use setpiece_checks::value::Json;
use setpiece_common::text::closest;
use setpiece_contracts::openapi::Outline;
use url::Url;

use super::command_actor::{Call, CommandActor};
use super::environment::{Environment, Proxies};
use super::model_actor::ModelActor;
use super::reached::check_app_answered;
use super::services::services_in_context;
use crate::catalog::Catalog;
use crate::chaos::{Fault, FaultInjector};
use crate::chat::{Tokens, quoted};
use crate::composition::LeafStory;
use crate::error::{ActError, UnfilledToken};
use crate::proxy;
use crate::redactor::ModelRedactor;
use crate::story::Story;
use crate::trajectory::{Leg, Trajectory};

pub enum ActorKind<'a> {
    Model(Box<ModelActor<'a>>),
    Command(CommandActor),
}

pub struct Acting<'a> {
    pub catalog: &'a Catalog,
    pub actor: ActorKind<'a>,
    /// Where the services that stories name are, by their lower-case names. `None` is the app itself.
    pub services: BTreeMap<String, Option<Url>>,
    pub seed: u32,
}

impl Acting<'_> {
    /// Whether the model has had to guess at the API.
    pub fn has_guessed(&self) -> bool {
        match &self.actor {
            ActorKind::Model(model) => model.outline.get().is_some_and(Outline::is_empty),
            ActorKind::Command(_) => false,
        }
    }

    /// The origins that the browser has kept pages from.
    pub fn blocked_origins(&self) -> Vec<String> {
        if let ActorKind::Model(model) = &self.actor
            && let Some(browsing) = &model.browsing
        {
            return browsing.browser.blocked_origins();
        }
        Vec::new()
    }

    /// Fails if any fault of these stories is aimed at a service whose place is not known.
    pub fn check_targets(&self, stories: &[&Story]) -> Result<(), Invalid> {
        let mut problems = Vec::new();
        for story in stories {
            for fault in &story.chaos {
                if let Err(problem) = self.target(story, fault) {
                    problems.push(problem);
                }
            }
        }
        Invalid::if_any(problems)
    }

    /// The host under which the actor reaches the app, if that is a proxy's and not the app's own.
    pub fn proxy_host(&self, story: &Story) -> Option<&'static str> {
        for part in self.catalog.with_parts(story) {
            for fault in &part.chaos {
                if let Ok(None) = self.target(part, fault) {
                    return Some(proxy::HOST);
                }
            }
        }
        None
    }

    /// Where the fault's service is. `None` is the app itself.
    fn target(&self, story: &Story, fault: &At<Fault>) -> Result<Option<&Url>, Problem> {
        let name = fault
            .target
            .as_deref()
            .unwrap_or_default()
            .trim()
            .to_lowercase();
        if let Some(service) = self.services.get(&name) {
            return Ok(service.as_ref());
        }
        let is_route = name.contains('/');
        if name == "app" || is_route {
            return Ok(None);
        }
        let listed = services_in_context(story);
        let known = listed.iter().chain(self.services.keys());
        let Some(meant) = closest(&name, known.map(String::as_str)) else {
            return Ok(None);
        };
        let message = if meant == name {
            format!(
                "the fault is for the service `{name}`. If that is the app itself, give `--service {name}`. If your `--actor` calls it, give `--service {name}=URL`"
            )
        } else {
            format!("there is no service `{name}`; did you mean `{meant}`?")
        };
        Err(story.problem(fault.line, message))
    }

    /// The faults of a leaf and of the stories around it, each with the service that it is for.
    fn faults(
        &self,
        leaf: &LeafStory,
        environment: &Environment,
    ) -> Result<Vec<(Url, Fault)>, ActError> {
        let mut faults = Vec::new();
        for story in leaf.within.iter().chain([&leaf.story]) {
            for fault in &story.chaos {
                let target = self
                    .target(story, fault)
                    .map_err(|problem| Invalid(vec![problem]))?;
                let service = target
                    .or(environment.base_url.as_ref())
                    .ok_or(ActError::NoChaosTarget)?;
                faults.push((service.clone(), fault.value.clone()));
            }
        }
        Ok(faults)
    }

    /// Acts the story out. `number` counts its trajectories, and with the seed it decides the faults.
    pub async fn perform(
        &self,
        story: &Story,
        number: u32,
        environment: &Environment,
        tokens: &mut Tokens,
    ) -> Result<Trajectory, ActError> {
        let leaves = self.catalog.leaves(story);
        let mut faults_by_leaf = Vec::new();
        for leaf in &leaves {
            faults_by_leaf.push(self.faults(leaf, environment)?);
        }
        let injector = Arc::new(Mutex::new(FaultInjector::new(self.seed, &story.id, number)));
        let lock_injector = || injector.lock().unwrap_or_else(PoisonError::into_inner);
        let mut proxies = Proxies::default();
        for (service, _) in faults_by_leaf.iter().flatten() {
            proxies
                .add(service, &injector)
                .await
                .map_err(ActError::Proxy)?;
        }

        // A story's own words are searched only for the credentials that are written in it, since
        // an instance's password may be a plain word such as `admin`.
        let story_redactor = ModelRedactor::of(story, self.catalog);
        let mut redactor = story_redactor.clone();
        redactor.learn_login(&environment.actor);
        let values = &environment.actor.values;
        let masked_values = redactor.mask(values.to_map().into());
        let masked_values = masked_values.as_object().cloned().unwrap_or_default();
        let masked = Scope::from(&masked_values);
        // Nothing is acted out that could not be judged.
        for part in self.catalog.with_parts(story) {
            part.filled_statements(&masked)?;
        }

        let mut legs = Vec::new();
        let mut model_session = None;
        for (leaf, faults) in leaves.iter().zip(faults_by_leaf) {
            lock_injector().faults = faults;
            let mut leg = Leg {
                story: leaf.story.id.value.clone(),
                ..Leg::default()
            };
            match &self.actor {
                ActorKind::Command(command) => {
                    let call = Call {
                        story: &leg.story,
                        number,
                        briefing: briefing(leaf, values)?,
                        environment,
                        proxies: &proxies,
                        services: &self.services,
                    };
                    leg.events = command.run(call, &mut redactor).await?;
                }
                ActorKind::Model(model) => {
                    let session = match &mut model_session {
                        Some(session) => session,
                        None => {
                            model_session.insert(model.start(environment, &proxies, &leaves).await?)
                        }
                    };
                    let briefing = quoted(&story_redactor.known_in(briefing(leaf, &masked)?));
                    session
                        .act(&briefing, &mut leg, &mut redactor, tokens)
                        .await?;
                }
            }
            leg.chaos_injected = std::mem::take(&mut lock_injector().injected);
            for injected in &mut leg.chaos_injected {
                injected.request = redactor.mask_text(&injected.request);
            }
            if model_session.is_some() {
                check_app_answered(&leg)?;
            }
            legs.push(leg);
        }

        // A later event may have shown what in an earlier one was a credential.
        for leg in &mut legs {
            leg.mask(&redactor);
        }
        Ok(Trajectory {
            instance: values.0.get("testRunId").map(Json::plain),
            values: masked_values,
            legs,
        })
    }
}

/// The leaf's briefing, with those of the stories around it under `part_of` if they say anything.
fn briefing(leaf: &LeafStory, scope: &Scope) -> Result<Value, UnfilledToken> {
    let mut briefing = leaf.story.filled_briefing(scope)?;
    let mut around = Vec::new();
    for story in &leaf.within {
        around.push(story.filled_briefing(scope)?);
    }
    let empty = Value::Object(Map::new());
    if around.iter().any(|it| *it != empty) {
        briefing["part_of"] = around.into();
    }
    Ok(briefing)
}
