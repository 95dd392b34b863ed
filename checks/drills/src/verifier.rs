//! The verifier: HTTP steps that prove that a fault is there, or that it is gone.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use setpiece_common::redact::Redactor;
use setpiece_common::text::shortened;
use url::Url;

use super::manifest::{Manifest, Step, StepType};
use setpiece_checks::http::{Actor, Request, Response, Session, parse_method};
use setpiece_checks::report::{self, Detail, Outcome, elapsed_ms};
use setpiece_checks::scope::{Place, Scope, url_escaped};

/// Unless a step asks for more. Beyond this, servers drop connections that they could have served.
const USUAL_CONCURRENCY: usize = 256;

/// The ids that steps have recorded, by name. They last across phases.
pub type State = BTreeMap<String, Vec<String>>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Phase {
    Preflight,
    Immediate,
    ServiceRestart,
    HostReboot,
}

const PHASES: [(&str, Phase); 4] = [
    ("preflight", Phase::Preflight),
    ("immediate", Phase::Immediate),
    ("service_restart", Phase::ServiceRestart),
    ("host_reboot", Phase::HostReboot),
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub category: String,
    pub message: String,
    pub phase: String,
    /// From 1, if one of the verifier's steps failed.
    pub step: Option<usize>,
}

/// What has been found so far.
#[derive(Default)]
pub struct Findings {
    pub steps: Vec<report::Step>,
    pub failure: Option<Failure>,
}

pub struct Verifier<'a> {
    manifest: &'a Manifest,
    base: Session,
    services: HashMap<String, Session>,
    scope: Scope,
    redactor: Redactor,
    pub state: State,
}

struct Miss {
    id: String,
    request: Request,
    answer: Result<Response, String>,
}

impl Phase {
    pub fn name(self) -> &'static str {
        PHASES[self as usize].0
    }
}

impl std::str::FromStr for Phase {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = PHASES
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(&text.replace('-', "_")));
        found.map(|(_, phase)| *phase).ok_or_else(|| {
            format!(
                "a phase is one of {}",
                PHASES.map(|(name, _)| name).join(", ")
            )
        })
    }
}

impl Findings {
    pub fn pass(&mut self, name: String, started: Instant) {
        self.steps.push(report::Step {
            name,
            outcome: Outcome::Passed,
            duration_ms: elapsed_ms(started),
            detail: Detail::default(),
        });
    }

    /// Gives `None`, so that the caller can stop with `?`.
    pub fn fail(
        &mut self,
        name: String,
        outcome: Outcome,
        failure: Failure,
        detail: Detail,
    ) -> Option<()> {
        let detail = Detail {
            message: Some(format!("{}: {}", failure.category, failure.message)),
            ..detail
        };
        self.steps.push(report::Step {
            name,
            outcome,
            duration_ms: 0.0,
            detail,
        });
        self.failure = Some(failure);
        None
    }
}

fn seconds(given: Option<f64>, default: f64) -> Duration {
    Duration::from_secs_f64(given.unwrap_or(default))
}

impl<'a> Verifier<'a> {
    /// The actor's login goes to `base` alone.
    pub fn new(
        manifest: &'a Manifest,
        base: Url,
        services: impl IntoIterator<Item = (String, Url)>,
        actor: &Actor,
        state: State,
    ) -> Self {
        let (mut redactor, nobody) = (Redactor::default(), Actor::default());
        actor.register_secrets(&mut redactor);
        let services = services
            .into_iter()
            .map(|(name, url)| {
                (
                    name,
                    Session::new(url.clone(), if url == base { actor } else { &nobody }),
                )
            })
            .collect();
        Self {
            manifest,
            base: Session::new(base, actor),
            services,
            scope: Scope(actor.values.clone()),
            redactor,
            state,
        }
    }

    /// `None` if a step failed.
    pub async fn run(&mut self, phase: Phase, findings: &mut Findings) -> Option<()> {
        let steps = if phase == Phase::Preflight {
            &self.manifest.preflight
        } else {
            &self.manifest.verify
        };
        for (step, number) in steps.steps.iter().zip(1..) {
            let (line, step, started) = (
                self.manifest
                    .source
                    .as_ref()
                    .map(|source| source.line_at(step.span().start)),
                step.get_ref(),
                Instant::now(),
            );
            let name = format!(
                "{} {number}: {} {}",
                phase.name(),
                step.method.as_deref().unwrap_or("GET").to_uppercase(),
                step.path
            );
            let (outcome, category, message, miss) = match self.step(step, phase).await {
                Ok(None) => {
                    findings.pass(name, started);
                    continue;
                }
                Ok(Some((message, miss))) => (
                    Outcome::Failed,
                    step.failure_category
                        .as_deref()
                        .unwrap_or("verification_failed"),
                    message,
                    miss,
                ),
                Err(message) => (Outcome::Error, "verifier_invalid", message, None),
            };
            let failure = Failure {
                category: category.into(),
                message: self.redactor.text(&message),
                phase: phase.name().into(),
                step: Some(number),
            };
            return findings.fail(
                name,
                outcome,
                failure,
                Detail {
                    line,
                    ..miss
                        .map(|miss| self.explain(step, &miss))
                        .unwrap_or_default()
                },
            );
        }
        Some(())
    }

    /// Gives why it failed, if it did. An error means that it could not be tried.
    async fn step(
        &mut self,
        step: &Step,
        phase: Phase,
    ) -> Result<Option<(String, Option<Miss>)>, String> {
        if step.kind == StepType::Concurrent {
            let prefix = step
                .id_prefix
                .as_deref()
                .unwrap_or("{phase}")
                .replace("{phase}", phase.name());
            let (count, batch) = (
                step.count.unwrap_or_default(),
                uuid::Uuid::new_v4().simple().to_string(),
            );
            let ids: Vec<_> = (1..=count)
                .map(|number| format!("{prefix}-{}-{number}", &batch[..12]))
                .collect();
            let misses = self.try_each(step, phase, &ids).await?;
            self.state.extend(
                step.record_failed_as
                    .clone()
                    .map(|name| (name, misses.iter().map(|miss| miss.id.clone()).collect())),
            );
            self.state
                .extend(step.record_all_as.clone().map(|name| (name, ids)));
            let (successes, (least, most)) = (count - misses.len(), step.bounds());
            let message = format!(
                "{successes} of {count} requests got the expected answer, and {least} to {most} should"
            );
            return Ok((!(least..=most).contains(&successes)).then(|| {
                (
                    message,
                    misses.into_iter().next().filter(|_| successes < least),
                )
            }));
        }

        let (mut pending, patience) = match &step.ids_from {
            Some(name) => (
                self.state.get(name).cloned().unwrap_or_default(),
                seconds(step.timeout_seconds, 0.0),
            ),
            None => (vec![String::new()], seconds(step.timeout_seconds, 30.0)),
        };
        if let Some(name) = step.ids_from.as_ref().filter(|_| pending.is_empty()) {
            return Ok(Some((format!("no ids are recorded as `{name}`"), None)));
        }
        tokio::time::sleep(seconds(step.initial_delay_seconds, 0.0)).await;
        let (total, started) = (pending.len(), Instant::now());
        loop {
            let misses = self.try_each(step, phase, &pending).await?;
            pending = misses.iter().map(|miss| miss.id.clone()).collect();
            if pending.is_empty() {
                return Ok(None);
            }
            if started.elapsed() >= patience {
                let message = match step.kind {
                    StepType::Wait => format!(
                        "the expected answer did not come within {} s",
                        patience.as_secs_f64()
                    ),
                    _ => format!(
                        "{} of {total} recorded ids did not get the expected answer: {}",
                        pending.len(),
                        shortened(&pending.join(", "), 200)
                    ),
                };
                return Ok(Some((message, misses.into_iter().next())));
            }
            tokio::time::sleep(
                seconds(step.interval_seconds, 1.0).min(patience.saturating_sub(started.elapsed())),
            )
            .await;
        }
    }

    async fn try_each(
        &self,
        step: &Step,
        phase: Phase,
        ids: &[String],
    ) -> Result<Vec<Miss>, String> {
        let session = step
            .service
            .as_ref()
            .and_then(|name| self.services.get(name))
            .unwrap_or(&self.base);
        let try_one = async |id: &String| {
            let request = self
                .request(session, step, phase, id)
                .map_err(|error| setpiece_checks::error::describe(&error))?;
            let answer = send(session, step, &request)
                .await
                .map_err(|error| setpiece_checks::error::describe(&error));
            Ok((!matches(step, answer.as_ref().ok())).then(|| Miss {
                id: id.clone(),
                request,
                answer,
            }))
        };
        let tries = stream::iter(ids)
            .map(try_one)
            .buffer_unordered(step.concurrency.map_or(USUAL_CONCURRENCY, usize::from));
        tries
            .collect::<Vec<_>>()
            .await
            .into_iter()
            .filter_map(Result::transpose)
            .collect()
    }

    fn request(
        &self,
        session: &Session,
        step: &Step,
        phase: Phase,
        id: &str,
    ) -> Result<Request, setpiece_checks::http::RequestError> {
        // Ids and phases go in first, so that a value of the app's is never scanned for them.
        let fill = |template: &str, id: &str, place| {
            self.scope.fill(
                &template
                    .replace("{phase}", phase.name())
                    .replace("{id}", id),
                place,
            )
        };
        let method = step
            .method
            .as_deref()
            .map_or(Ok(Method::GET), parse_method)?;
        let mut request = Request {
            timeout: seconds(step.request_timeout_seconds, 5.0),
            ..session.request(method, &fill(&step.path, &url_escaped(id), Place::Url)?)?
        };
        for (name, value) in &step.headers {
            request.set_header(name, &fill(value, id, Place::Text)?)?;
        }
        if let Some(body) = &step.body {
            request.set_text_body(body, |body, place| fill(body, id, place))?;
        }
        Ok(request)
    }

    fn explain(&self, step: &Step, miss: &Miss) -> Detail {
        let mut redactor = self.redactor.clone();
        miss.request.register_secrets(&mut redactor);
        let body = step
            .expected_body
            .iter()
            .map(|body| format!("{body:?}"))
            .chain(
                step.body_integer_min
                    .map(|least| format!("a number from {least} up")),
            );
        Detail {
            expected: Some(
                std::iter::once(step.expected_status.unwrap_or(200).to_string())
                    .chain(body)
                    .collect::<Vec<_>>()
                    .join(" with "),
            ),
            actual: Some(
                miss.answer
                    .as_ref()
                    .map_or_else(String::clone, |response| response.excerpt(&redactor)),
            ),
            curl: Some(miss.request.curl(&redactor)),
            ..Detail::default()
        }
    }
}

/// replaybook follows a GET's redirects. We do too, within the origin.
async fn send(
    session: &Session,
    step: &Step,
    request: &Request,
) -> Result<Response, setpiece_checks::http::SendError> {
    let (mut response, mut url) = (session.send(request).await?, request.url.clone());
    for _ in 0..10 {
        let follows = response.status.is_redirection()
            && request.method == Method::GET
            && step.expected_status != Some(response.status.as_u16());
        match response
            .header("location")
            .and_then(|link| url.join(&link).ok())
            .filter(|next| follows && next.origin() == url.origin())
        {
            Some(next) => {
                (response, url) = (
                    session
                        .send(&Request {
                            url: next.clone(),
                            ..request.clone()
                        })
                        .await?,
                    next,
                )
            }
            None => break,
        }
    }
    Ok(response)
}

/// No answer counts as status 0 with an empty body.
fn matches(step: &Step, response: Option<&Response>) -> bool {
    let (status, body) = response
        .map(|response| (response.status.as_u16(), response.text()))
        .unwrap_or_default();
    status == step.expected_status.unwrap_or(200)
        && step
            .expected_body
            .as_ref()
            .is_none_or(|expected| *expected == body)
        && step
            .body_integer_min
            .is_none_or(|least| body.trim().parse().is_ok_and(|number: i64| number >= least))
}
