//! Running a contract's steps.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Map, Value};
use setpiece_common::json::{self, plain};
use setpiece_common::redact::{MASK, Redactor, is_sensitive};
use setpiece_common::text::shortened;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::condition::Condition;
use super::file::Entries;
use super::{Contract, NOBODY, Part, Step};
use setpiece_checks::http::{Actor, Request, Response, Session, masked};
use setpiece_checks::report::{self, Check, Detail, Outcome, elapsed_ms};
use setpiece_checks::scope::{self, Place, Scope, url_escaped};
use setpiece_checks::source::At;

/// After an interruption, `finally` has this long in all: a cancelled CI job is soon killed.
const LAST_MOMENTS: Duration = Duration::from_secs(3);

/// Who acts in a run.
#[derive(Default)]
pub struct Cast {
    pub lead: Actor,
    /// By `credentialTag`.
    pub others: HashMap<String, Actor>,
}

struct Run<'a> {
    contract: &'a Contract,
    cast: &'a Cast,
    lead: Session,
    others: HashMap<&'a str, Session>,
    scope: Scope,
}

/// Why a try failed, before its secrets are masked.
struct Miss {
    line: u64,
    message: String,
    expected: Option<String>,
    actual: Option<Box<Value>>,
}

impl Miss {
    fn at(line: u64) -> impl Fn(String) -> Self {
        move |message| Self {
            line,
            message,
            expected: None,
            actual: None,
        }
    }
}

impl Contract {
    pub async fn run(&self, base_url: &Url, cast: &Cast, stop: &CancellationToken) -> Check {
        let started = Instant::now();
        let scope = match self.first_scope(&cast.lead) {
            Ok(scope) => scope,
            Err(cause) => return Check::not_carried_out(&self.name, &self.file, cause),
        };
        let nobody = Actor::default();
        let actors = cast
            .others
            .iter()
            .map(|(tag, actor)| (tag.as_str(), actor))
            .chain([(NOBODY, &nobody)]);
        let others = actors
            .map(|(tag, actor)| (tag, Session::new(base_url.clone(), actor)))
            .collect();
        let mut run = Run {
            contract: self,
            cast,
            lead: Session::new(base_url.clone(), &cast.lead),
            others,
            scope,
        };

        let mut results = Vec::new();
        let mut has_ended = false;
        for step in &self.steps {
            let result = if has_ended {
                unsent(step, Outcome::Skipped, None)
            } else {
                run.step_until(step, stop.cancelled()).await
            };
            has_ended |= result.outcome > Outcome::Passed;
            results.push(result);
        }
        let mut last_moments = std::pin::pin!(futures_util::FutureExt::fuse(async {
            stop.cancelled().await;
            tokio::time::sleep(LAST_MOMENTS).await;
        }));
        for step in &self.finally {
            results.push(match run.request(step) {
                // What it would clean up was never made.
                Err(miss) if has_ended && step.written.skip.is_none() => {
                    unsent(step, Outcome::Skipped, Some(miss.message))
                }
                _ if futures_util::future::FusedFuture::is_terminated(&last_moments) => {
                    unsent(step, Outcome::Skipped, Some("interrupted".into()))
                }
                _ => run.step_until(step, &mut last_moments).await,
            });
        }
        Check::new(&self.name, &self.file, started, results)
    }

    fn first_scope(&self, lead: &Actor) -> scope::Result<Scope> {
        let mut scope = Scope(lead.values.clone());
        let read = |name: &String| {
            Ok((
                name.clone(),
                std::env::var(name)
                    .map_err(|_| format!("the environment variable {name} is not set"))?
                    .into(),
            ))
        };
        scope.set(
            "env",
            self.environment
                .iter()
                .map(read)
                .collect::<scope::Result<Map<_, _>>>()?,
        );
        scope.set("runId", uuid::Uuid::new_v4().to_string());
        for (name, value) in &self.variables.0 {
            scope.set(name, scope.fill_value(value)?);
        }
        Ok(scope)
    }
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

impl Run<'_> {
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
        if step.written.skip.is_some() {
            return unsent(step, Outcome::Skipped, step.written.skip.clone());
        }
        let started = Instant::now();
        let (outcome, detail) = loop {
            let request = match self.request(step) {
                Ok(request) => request,
                Err(miss) => break (Outcome::Error, self.explain(miss, None, None)),
            };
            let response = self
                .session(step)
                .send(&request)
                .await
                .map_err(Miss::at(step.line));
            let (miss, response) = match response {
                Ok(response) => match self.judge(step, &response) {
                    Ok(()) => {
                        break (
                            Outcome::Passed,
                            Detail {
                                line: Some(step.line),
                                ..Detail::default()
                            },
                        );
                    }
                    Err(miss) => (miss, Some(response)),
                },
                Err(miss) => (miss, None),
            };
            match step.retry {
                Some((patience, every)) if started.elapsed() + every <= patience => {
                    tokio::time::sleep(every).await
                }
                _ => {
                    break (
                        Outcome::Failed,
                        self.explain(miss, Some(&request), response.as_ref()),
                    );
                }
            }
        };
        report::Step {
            name: step.name.clone(),
            outcome,
            duration_ms: elapsed_ms(started),
            detail,
        }
    }

    fn session(&self, step: &Step) -> &Session {
        step.written
            .credential_tag
            .as_deref()
            .and_then(|tag| self.others.get(tag))
            .unwrap_or(&self.lead)
    }

    fn request(&self, step: &Step) -> Result<Request, Miss> {
        let (written, session, scope) = (&step.written, self.session(step), &self.scope);
        let request = match scope::whole_token(&written.path) {
            Some(token) => scope
                .get(token)
                .and_then(|link| session.follow(step.method.clone(), &plain(link))),
            None => self
                .path(&written.path)
                .and_then(|path| session.request(step.method.clone(), &path)),
        };
        let mut request = Request {
            timeout: step.timeout,
            ..request.map_err(Miss::at(written.path.line))?
        };
        if !written.query.0.is_empty() {
            let query = request
                .url
                .query()
                .map(str::to_owned)
                .into_iter()
                .chain([self.encode(&written.query)?])
                .collect::<Vec<_>>()
                .join("&");
            request.url.set_query(Some(&query));
        }
        // Another actor must not get the login that the file's own headers may hold.
        let is_other = written
            .credential_tag
            .as_deref()
            .is_some_and(|tag| self.others.contains_key(tag));
        for (name, value) in self
            .contract
            .headers
            .0
            .iter()
            .filter(|(name, _)| !(is_other && is_sensitive(name)))
            .chain(&written.headers.0)
        {
            scope
                .fill(&plain(value), Place::Text)
                .and_then(|text| request.set_header(name, &text))
                .map_err(Miss::at(value.line))?;
        }
        match &written.body {
            Some(At {
                line,
                value: Value::String(text),
            }) => request
                .set_text_body(text, |text, place| scope.fill(text, place))
                .map_err(Miss::at(*line))?,
            Some(body) => request.set_body(
                scope
                    .fill_value(body)
                    .map_err(Miss::at(body.line))?
                    .to_string(),
                "application/json",
            ),
            None if !written.form.0.is_empty() => request.set_body(
                self.encode(&written.form)?,
                "application/x-www-form-urlencoded",
            ),
            None => {}
        }
        Ok(request)
    }

    /// With an empty id, `DELETE /orders/{{id}}` would go to all orders.
    fn path(&self, template: &str) -> scope::Result<String> {
        let segments = template.split('?').next().unwrap_or_default().split('/');
        match segments
            .filter_map(scope::whole_token)
            .find(|token| self.scope.get(token).is_ok_and(|value| *value == ""))
        {
            Some(token) => Err(format!(
                "`{{{{{token}}}}}` is empty, which would make this another path"
            )),
            None => self.scope.fill(template, Place::Url),
        }
    }

    fn encode(&self, fields: &Entries<At<Value>>) -> Result<String, Miss> {
        let mut pairs = Vec::new();
        for (name, template) in &fields.0 {
            let value = self
                .scope
                .fill_value(template)
                .map_err(Miss::at(template.line))?;
            let values = value
                .as_array()
                .map_or(std::slice::from_ref(&value), Vec::as_slice);
            pairs.extend(values.iter().map(|value| {
                format!(
                    "{}={}",
                    url_escaped(name),
                    if value.is_null() {
                        String::new()
                    } else {
                        url_escaped(&plain(value))
                    }
                )
            }));
        }
        Ok(pairs.join("&"))
    }

    /// Extracts first, so that `finally` can remove what a step made even if that step fails.
    fn judge(&mut self, step: &Step, response: &Response) -> Result<(), Miss> {
        let reads_json = step
            .assertions
            .iter()
            .map(|it| &it.part)
            .chain(step.extractions.iter().map(|(_, from)| &from.value))
            .any(|part| matches!(part, Part::Json(..)));
        let document = reads_json.then(|| response.json()).flatten();
        let before = step
            .extractions
            .iter()
            .any(|(name, _)| self.scope.0.contains_key(name))
            .then(|| self.scope.clone());
        let mut missing = None;
        for (name, from) in &step.extractions {
            let picked = from.pick(response, document.as_ref());
            match picked
                .and_then(|picked| {
                    if from.is_plural() {
                        picked.get(0).cloned()
                    } else {
                        Some(picked)
                    }
                })
                .filter(|value| !value.is_null())
            {
                Some(value) => self.scope.set(name, value),
                None => {
                    _ = missing.get_or_insert_with(|| {
                        Miss::at(from.line)(format!(
                            "there is nothing at {} to extract as `{name}`",
                            from.value
                        ))
                    })
                }
            }
        }

        let status = response.status.as_u16();
        if !step
            .statuses
            .iter()
            .any(|allowed| allowed.contains(&status))
        {
            let name = |range: &std::ops::RangeInclusive<u16>| {
                if range.len() > 1 {
                    format!("{}xx", range.start() / 100)
                } else {
                    range.start().to_string()
                }
            };
            let (line, expected) = (
                step.written
                    .expect
                    .as_ref()
                    .map_or(step.line, |expect| expect.line),
                step.statuses
                    .iter()
                    .map(name)
                    .collect::<Vec<_>>()
                    .join(" or "),
            );
            return Err(Miss {
                line,
                message: "the status is wrong".into(),
                expected: Some(expected),
                actual: Some(Box::new(status.into())),
            });
        }
        for assertion in &step.assertions {
            let (part, miss) = (&assertion.part, Miss::at(assertion.line));
            if document.is_none() && matches!(part, Part::Json(..)) {
                return Err(miss("the body is not JSON".into()));
            }
            let actual = part.pick(response, document.as_ref());
            for condition in &assertion.conditions {
                let seen = actual.as_ref().filter(|actual| {
                    !(matches!(condition, Condition::Exists(_)) && part.is_empty_match(actual))
                });
                if let Some(expected) = condition
                    .unmet(
                        seen,
                        !matches!(part, Part::Json(..)),
                        before.as_ref().unwrap_or(&self.scope),
                    )
                    .map_err(&miss)?
                {
                    let (expected, actual) = if part.is_sensitive() {
                        (MASK.into(), actual.map(|_| MASK.into()))
                    } else {
                        (expected, actual)
                    };
                    return Err(Miss {
                        expected: Some(expected),
                        actual: actual.map(Box::new),
                        ..miss(format!("{part} is wrong"))
                    });
                }
            }
        }
        missing.map_or(Ok(()), Err)
    }

    fn explain(
        &self,
        miss: Miss,
        request: Option<&Request>,
        response: Option<&Response>,
    ) -> Detail {
        let mut redactor = Redactor::default();
        self.cast
            .others
            .values()
            .chain([&self.cast.lead])
            .for_each(|actor| actor.confide(&mut redactor));
        redactor.learn(json::text(&self.scope.0).as_bytes());
        let extractions = self
            .contract
            .steps
            .iter()
            .chain(&self.contract.finally)
            .flat_map(|step| &step.extractions);
        let extracted = extractions
            .filter(|(_, from)| from.is_sensitive())
            .filter_map(|(name, _)| self.scope.0.get(name));
        extracted
            .chain(
                self.scope.0["env"]
                    .as_object()
                    .into_iter()
                    .flat_map(Map::values),
            )
            .for_each(|secret| redactor.learn_text(&plain(secret)));
        request
            .iter()
            .for_each(|request| request.confide(&mut redactor));
        response
            .iter()
            .for_each(|response| redactor.learn(&response.body));
        Detail {
            line: Some(miss.line),
            message: Some(redactor.text(&miss.message)),
            actual: miss.expected.as_ref().map(|_| {
                miss.actual.map_or("nothing".into(), |actual| {
                    shortened(&masked(actual.to_string().as_bytes(), &redactor), 500)
                })
            }),
            expected: miss.expected.map(|expected| redactor.text(&expected)),
            response: response.map(|response| response.excerpt(&redactor)),
            curl: request.map(|request| request.curl(&redactor)),
        }
    }
}
