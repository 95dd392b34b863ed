//! Running a contract's steps in order, and reporting on each.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::FusedFuture;
use setpiece_checks::error::describe;
use setpiece_checks::http::{Actor, Request, Response, Session, masked};
use setpiece_checks::report::{self, Check, Detail, Outcome, elapsed_ms};
use setpiece_checks::scope::{Scope, TokenError};
use setpiece_checks::value::{Json, Object};
use setpiece_common::json;
use setpiece_common::redact::{Redactor, is_sensitive};
use setpiece_common::text::shortened;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::contract::{Contract, NOBODY, Step};
use crate::failure::StepFailure;
use crate::openapi::Conformance;
use crate::part::Answer;
use crate::values::Values;
use crate::verify::{extract, verify};
use crate::{exchange, request};

/// After an interruption, `finally` has this long in all, since a cancelled CI job is soon killed.
const GRACE_PERIOD: Duration = Duration::from_secs(3);

/// Who acts in a run.
#[derive(Default)]
pub struct Actors {
    /// Sends each step that names no other actor. The contract's tokens have this actor's values.
    pub main: Actor,
    /// By `credentialTag`.
    pub others: HashMap<String, Actor>,
}

#[derive(Debug, thiserror::Error)]
enum SetupError {
    #[error("the environment variable {0} is not set")]
    UnsetVariable(String),
    #[error(transparent)]
    Token(#[from] TokenError),
}

struct Run<'a> {
    contract: &'a Contract,
    actors: &'a Actors,
    base_url: &'a Url,
    conformance: Option<&'a Conformance<'a>>,
    sessions: Sessions<'a>,
    values: Values,
}

struct Sessions<'a> {
    main: Session,
    /// By `credentialTag`.
    others: HashMap<&'a str, Session>,
}

impl Sessions<'_> {
    /// The session of the actor that the step names, unless that is the main one.
    fn other(&self, step: &Step) -> Option<&Session> {
        self.others.get(step.written.credential_tag.as_deref()?)
    }

    fn of(&self, step: &Step) -> &Session {
        self.other(step).unwrap_or(&self.main)
    }
}

impl Contract {
    /// Sends the steps until one does not pass, and then those under `finally`. With
    /// `conformance`, each answer must also be one that the API's document describes.
    pub async fn run(
        &self,
        base_url: &Url,
        actors: &Actors,
        conformance: Option<&Conformance<'_>>,
        stop: &CancellationToken,
    ) -> Check {
        self.run_to_end(base_url, actors, conformance, stop).await.0
    }

    /// The same. If the steps were sent, it also gives the main session and the values at the end.
    pub(crate) async fn run_to_end(
        &self,
        base_url: &Url,
        actors: &Actors,
        conformance: Option<&Conformance<'_>>,
        stop: &CancellationToken,
    ) -> (Check, Option<(Session, Values)>) {
        let started = Instant::now();
        let mut run = match Run::new(self, base_url, actors, conformance) {
            Ok(run) => run,
            Err(error) => {
                return (
                    Check::not_carried_out(&self.name, &self.file, describe(&error)),
                    None,
                );
            }
        };

        let mut results = Vec::new();
        let mut has_failed = false;
        for step in &self.steps {
            if has_failed {
                results.push(unsent(step, Outcome::Skipped, None));
                continue;
            }
            let result = run.step_until(step, stop.cancelled()).await;
            has_failed = result.outcome > Outcome::Passed;
            results.push(result);
        }

        let grace_period = async {
            stop.cancelled().await;
            tokio::time::sleep(GRACE_PERIOD).await;
        };
        let mut grace_period = std::pin::pin!(grace_period.fuse());
        for step in &self.finally {
            let result = if has_failed
                && step.written.skip.is_none()
                && let Err(failure) = run.request(step, &run.values)
            {
                // What it would clean up was never made.
                unsent(step, Outcome::Skipped, Some(failure.message))
            } else if grace_period.is_terminated() {
                unsent(step, Outcome::Skipped, Some("interrupted".into()))
            } else {
                run.step_until(step, &mut grace_period).await
            };
            results.push(result);
        }
        let check = Check::new(&self.name, &self.file, started, results);
        (check, Some((run.sessions.main, run.values)))
    }
}

/// The values that tokens have before the first step.
fn first_scope(contract: &Contract, actor: &Actor) -> Result<Scope, SetupError> {
    let mut environment = Object::new();
    for name in &contract.environment {
        let Ok(value) = std::env::var(name) else {
            return Err(SetupError::UnsetVariable(name.clone()));
        };
        environment.insert(name.clone(), value.into());
    }
    let mut scope = actor.values.clone();
    scope.set("env", Json::Object(environment));
    scope.set("runId", uuid::Uuid::new_v4().to_string());
    for (name, value) in &contract.variables.0 {
        scope.set(name, scope.fill_value(&value.to_json())?);
    }
    Ok(scope)
}

fn may_hold_login(header: &str) -> bool {
    let name = header.to_lowercase();
    is_sensitive(&name) || name.contains("auth") || name.contains("login")
}

fn unsent(step: &Step, outcome: Outcome, message: Option<String>) -> report::Step {
    report::Step {
        name: step.name.clone(),
        outcome,
        duration_ms: 0.0,
        detail: Detail {
            line: Some(step.line),
            message,
            ..Detail::default()
        },
    }
}

impl<'a> Run<'a> {
    fn new(
        contract: &'a Contract,
        base_url: &'a Url,
        actors: &'a Actors,
        conformance: Option<&'a Conformance<'a>>,
    ) -> Result<Self, SetupError> {
        let mut other_sessions = HashMap::new();
        for (tag, actor) in &actors.others {
            other_sessions.insert(tag.as_str(), Session::new(base_url.clone(), actor));
        }
        other_sessions.insert(NOBODY, Session::new(base_url.clone(), &Actor::default()));
        Ok(Self {
            contract,
            actors,
            base_url,
            conformance,
            sessions: Sessions {
                main: Session::new(base_url.clone(), &actors.main),
                others: other_sessions,
            },
            values: Values::new(first_scope(contract, &actors.main)?),
        })
    }

    async fn step_until(
        &mut self,
        step: &Step,
        interrupted: impl Future<Output = ()>,
    ) -> report::Step {
        tokio::select! {
            biased;
            () = interrupted => unsent(step, Outcome::Error, Some("interrupted".into())),
            result = self.step(step) => result,
        }
    }

    async fn step(&mut self, step: &Step) -> report::Step {
        if let Some(reason) = &step.written.skip {
            return unsent(step, Outcome::Skipped, Some(reason.value.clone()));
        }
        // A stranger has none of the cookies that an earlier stranger was given.
        if step.written.credential_tag.as_deref() == Some(NOBODY) {
            let stranger = Session::new(self.base_url.clone(), &Actor::default());
            self.sessions.others.insert(NOBODY, stranger);
        }
        let started = Instant::now();
        let (outcome, detail) = self.send_until_passed(step, started).await;
        report::Step {
            name: step.name.clone(),
            outcome,
            duration_ms: elapsed_ms(started),
            detail,
        }
    }

    /// Sends a step once, or again and again for as long as its `retry` allows.
    async fn send_until_passed(&mut self, step: &Step, started: Instant) -> (Outcome, Detail) {
        // A try extracts even if it fails, for `finally`. The next try must not compare with that.
        let at_start = step.retry.map(|_| self.values.clone());
        loop {
            let request = match self.request(step, at_start.as_ref().unwrap_or(&self.values)) {
                Ok(request) => request,
                Err(failure) => return (Outcome::Error, self.explain(failure, None, None)),
            };
            let session = self.sessions.of(step);
            let sent =
                exchange::send(session, request.clone(), step.written.follow_redirects).await;
            let verified = match &sent {
                Ok(exchanges) => self.verify(step, exchanges, at_start.as_ref()),
                Err(error) => Err(StepFailure::new(step.line, describe(error))),
            };
            let Err(failure) = verified else {
                let detail = Detail {
                    line: Some(step.line),
                    ..Detail::default()
                };
                return (Outcome::Passed, detail);
            };
            if let Some(retry) = step.retry
                && started.elapsed() + retry.pause <= retry.time_limit
            {
                tokio::time::sleep(retry.pause).await;
            } else {
                let last = sent.iter().flatten().last().map(|(_, response)| response);
                let mut detail = self.explain(failure, Some(&request), last);
                if step.written.follow_redirects
                    && let Some(curl) = &mut detail.curl
                {
                    // With `-X`, curl would keep the method where a browser changes it to GET.
                    if !request.body.is_empty() {
                        *curl = curl.replacen(" -X POST", "", 1);
                    }
                    *curl += " --location --cookie ''";
                }
                return (Outcome::Failed, detail);
            }
        }
    }

    /// `at_start` has the values that a step with `retry` began with.
    fn verify(
        &mut self,
        step: &Step,
        exchanges: &[(Request, Response)],
        at_start: Option<&Values>,
    ) -> Result<(), StepFailure> {
        let (request, response) = exchanges.last().expect("a step sends a request");
        let answer = Answer::new(response, &request.url, self.sessions.of(step));
        // An assertion may compare with the old value of a variable that this step extracts again.
        let mut verified = verify(step, &answer, &at_start.unwrap_or(&self.values).scope);
        // It extracts even if the step fails, so that `finally` can remove what the step made.
        verified = verified.and(extract(step, &answer, &mut self.values));
        if let Some(conformance) = self.conformance {
            for exchange in exchanges {
                let conforms =
                    conformance.check(self.base_url, exchange, (&self.contract.file, step.line));
                verified = verified.and(conforms.map_err(StepFailure::at(step.line)));
            }
        }
        verified
    }

    fn request(&self, step: &Step, values: &Values) -> Result<Request, StepFailure> {
        let headers = self.contract.headers.0.iter();
        match self.sessions.other(step) {
            Some(session) => {
                // Another actor must not get the login that the file's own headers may hold.
                let headers = headers.filter(|(name, _)| !may_hold_login(name));
                request::build(step, headers, session, values)
            }
            None => request::build(step, headers, &self.sessions.main, values),
        }
    }

    /// Knows the logins, the credentials that steps have extracted, and the environment's values.
    fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        for actor in self.actors.others.values() {
            actor.register_secrets(&mut redactor);
        }
        self.actors.main.register_secrets(&mut redactor);
        redactor.learn(json::text(&self.values.scope).as_bytes());
        for session in self.sessions.others.values().chain([&self.sessions.main]) {
            session.register_secrets(&mut redactor);
        }
        for step in self.contract.all_steps() {
            for (name, from) in &step.extractions {
                if from.is_sensitive()
                    && let Some(secret) = self.values.scope.0.get(name)
                {
                    redactor.learn_text(&secret.plain());
                }
            }
        }
        for (_, secret) in self.values.scope.0["env"].entries() {
            redactor.learn_text(&secret.plain());
        }
        redactor
    }

    /// What the report says of a failure, with every secret masked.
    fn explain(
        &self,
        failure: StepFailure,
        request: Option<&Request>,
        response: Option<&Response>,
    ) -> Detail {
        let mut redactor = self.redactor();
        if let Some(request) = request {
            request.register_secrets(&mut redactor);
        }
        if let Some(response) = response {
            response.register_secrets(&mut redactor);
        }
        let actual = match (&failure.expected, failure.actual) {
            (None, _) => None,
            (Some(_), None) => Some("nothing".into()),
            (Some(_), Some(actual)) => {
                let shown = masked(actual.to_string().as_bytes(), &redactor);
                Some(shortened(&shown, 500))
            }
        };
        Detail {
            line: Some(failure.line),
            message: Some(redactor.text(&failure.message)),
            actual,
            expected: failure.expected.map(|expected| redactor.text(&expected)),
            response: response.map(|response| response.excerpt(&redactor)),
            curl: request.map(|request| request.curl(&redactor)),
        }
    }
}
