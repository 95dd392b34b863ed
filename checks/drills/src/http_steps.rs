//! The verifier's HTTP steps.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use setpiece_checks::error::describe;
use setpiece_checks::http::{
    Actor, Request, RequestError, Response, SendError, Session, parse_method,
};
use setpiece_checks::report::Detail;
use setpiece_checks::scope::{Place, Scope, url_escaped};
use setpiece_common::json;
use setpiece_common::redact::Redactor;
use setpiece_common::text::shortened;
use url::Url;

use crate::findings::{Phase, StepResult};
use crate::http_exchange::{is_expected, send};
use crate::step::{RecordedIds, Step, StepType};

/// Beyond this many requests at once, servers drop connections that they could have served.
const DEFAULT_CONCURRENCY: usize = 256;

pub struct HttpSteps {
    base: Session,
    services: HashMap<String, Session>,
    scope: Scope,
    pub redactor: Redactor,
    pub recorded: RecordedIds,
}

fn seconds(given: Option<f64>, default: f64) -> Duration {
    Duration::from_secs_f64(given.unwrap_or(default))
}

/// A request that did not get the expected answer.
struct Mismatch {
    id: String,
    request: Request,
    answer: Result<Response, SendError>,
}

impl HttpSteps {
    /// The actor's login goes to `base` alone.
    pub fn new(
        base: Url,
        service_urls: impl IntoIterator<Item = (String, Url)>,
        actor: &Actor,
        recorded: RecordedIds,
    ) -> Self {
        let mut redactor = Redactor::default();
        actor.register_secrets(&mut redactor);
        let nobody = Actor::default();
        let mut services = HashMap::new();
        for (name, url) in service_urls {
            let login = if url == base { actor } else { &nobody };
            services.insert(name, Session::new(url, login));
        }
        Self {
            base: Session::new(base, actor),
            services,
            scope: actor.values.clone(),
            redactor,
            recorded,
        }
    }

    /// Defines a `{{token}}` for each of the values.
    pub fn set_values(&mut self, values: &BTreeMap<String, String>) {
        self.redactor.learn(json::text(values).as_bytes());
        for (name, value) in values {
            self.scope.set(name, value.as_str());
        }
    }

    /// `concurrent_http`: sends one request for each of `count` new ids, and counts the successes.
    pub async fn send_batch(
        &mut self,
        step: &Step,
        phase: Phase,
    ) -> Result<StepResult, RequestError> {
        let prefix = step.id_prefix.as_deref().unwrap_or("{phase}");
        let prefix = prefix.replace("{phase}", phase.name());
        let batch = uuid::Uuid::new_v4().simple().to_string();
        let count = step.count.unwrap_or_default();
        let ids: Vec<_> = (1..=count)
            .map(|number| format!("{prefix}-{}-{number}", &batch[..12]))
            .collect();

        let mismatches = self.try_each(step, phase, &ids).await?;
        if let Some(name) = &step.record_failed_as {
            self.recorded.insert(name.clone(), ids_of(&mismatches));
        }
        if let Some(name) = &step.record_all_as {
            self.recorded.insert(name.clone(), ids);
        }

        let successes = count - mismatches.len();
        let (least, most) = step.bounds();
        let message = format!(
            "{successes} of {count} requests got the expected answer, and {least} to {most} should"
        );
        if successes < least {
            Ok(self.failed(step, message, &mismatches))
        } else if successes > most {
            Ok(self.failed(step, message, &[]))
        } else {
            Ok(StepResult::Passed)
        }
    }

    /// `wait_http` and `replay_http`: repeats each request until it succeeds, or time runs out.
    pub async fn poll(&self, step: &Step, phase: Phase) -> Result<StepResult, RequestError> {
        let (mut pending, time_limit) = match &step.ids_from {
            Some(name) => {
                let ids = self.recorded.get(name).cloned().unwrap_or_default();
                if ids.is_empty() {
                    let message = format!("no ids are recorded as `{name}`");
                    return Ok(self.failed(step, message, &[]));
                }
                (ids, seconds(step.timeout_seconds, 0.0))
            }
            // `wait_http` sends one request, which has no id.
            None => (vec![String::new()], seconds(step.timeout_seconds, 30.0)),
        };
        tokio::time::sleep(seconds(step.initial_delay_seconds, 0.0)).await;
        let total = pending.len();
        let started = Instant::now();
        loop {
            let mismatches = self.try_each(step, phase, &pending).await?;
            if mismatches.is_empty() {
                return Ok(StepResult::Passed);
            }
            pending = ids_of(&mismatches);
            let time_left = time_limit.saturating_sub(started.elapsed());
            if time_left.is_zero() {
                let message = match step.kind {
                    StepType::Wait => format!(
                        "the expected answer did not come within {} s",
                        time_limit.as_secs_f64()
                    ),
                    _ => format!(
                        "{} of {total} recorded ids did not get the expected answer: {}",
                        pending.len(),
                        shortened(&pending.join(", "), 200)
                    ),
                };
                return Ok(self.failed(step, message, &mismatches));
            }
            tokio::time::sleep(seconds(step.interval_seconds, 1.0).min(time_left)).await;
        }
    }

    /// Sends the step's request once for each id, and gives those that did not succeed.
    async fn try_each(
        &self,
        step: &Step,
        phase: Phase,
        ids: &[String],
    ) -> Result<Vec<Mismatch>, RequestError> {
        let concurrency = step.concurrency.map_or(DEFAULT_CONCURRENCY, usize::from);
        let mut tries = stream::iter(ids)
            .map(|id| self.try_one(step, phase, id))
            .buffer_unordered(concurrency);
        let mut mismatches = Vec::new();
        while let Some(result) = tries.next().await {
            if let Some(mismatch) = result? {
                mismatches.push(mismatch);
            }
        }
        Ok(mismatches)
    }

    async fn try_one(
        &self,
        step: &Step,
        phase: Phase,
        id: &str,
    ) -> Result<Option<Mismatch>, RequestError> {
        let named = step.service.as_ref().and_then(|it| self.services.get(it));
        let session = named.unwrap_or(&self.base);
        let request = self.request(session, step, phase, id)?;
        let answer = send(session, step, &request).await;
        if is_expected(step, answer.as_ref().ok()) {
            return Ok(None);
        }
        Ok(Some(Mismatch {
            id: id.to_owned(),
            request,
            answer,
        }))
    }

    fn request(
        &self,
        session: &Session,
        step: &Step,
        phase: Phase,
        id: &str,
    ) -> Result<Request, RequestError> {
        // Ids and phases go in first, so that a value of the app's is never scanned for them.
        let fill = |template: &str, id: &str, place| {
            let template = template.replace("{phase}", phase.name());
            self.scope.fill(&template.replace("{id}", id), place)
        };
        let method = parse_method(step.method.as_deref().unwrap_or("GET"))?;
        let path = fill(
            step.path.as_deref().unwrap_or_default(),
            &url_escaped(id),
            Place::Url,
        )?;
        let mut request = session.request(method, &path)?;
        request.timeout = seconds(step.request_timeout_seconds, 5.0);
        for (name, value) in &step.headers {
            request.set_header(name, &fill(value, id, Place::Text)?)?;
        }
        if let Some(body) = &step.body {
            request.set_text_body(body, |body, place| fill(body, id, place))?;
        }
        Ok(request)
    }

    /// The first of the mismatches is shown in the report.
    fn failed(&self, step: &Step, message: String, mismatches: &[Mismatch]) -> StepResult {
        let detail = mismatches.first().map(|it| self.explain(step, it));
        StepResult::failed(message, detail.unwrap_or_default())
    }

    fn explain(&self, step: &Step, mismatch: &Mismatch) -> Detail {
        let mut redactor = self.redactor.clone();
        mismatch.request.register_secrets(&mut redactor);
        let mut expected = step.expected_status.unwrap_or(200).to_string();
        if let Some(body) = &step.expected_body {
            expected += &format!(" with {body:?}");
        }
        if let Some(least) = step.body_integer_min {
            expected += &format!(" with a number from {least} up");
        }
        let actual = match &mismatch.answer {
            Ok(response) => response.excerpt(&redactor),
            Err(error) => describe(error),
        };
        Detail {
            expected: Some(expected),
            actual: Some(actual),
            curl: Some(mismatch.request.curl(&redactor)),
            ..Detail::default()
        }
    }
}

fn ids_of(mismatches: &[Mismatch]) -> Vec<String> {
    mismatches.iter().map(|it| it.id.clone()).collect()
}
