//! One call to the API: building it, sending it, and trying again.

use std::fmt::Display;
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use backon::{ConstantBuilder, Retryable};
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use setpiece_api::problem::Problem;
use setpiece_common::json;
use url::Url;

use super::answer::Answer;
use super::transport::{Request, Response, Transport};
use crate::error::{Error, Result};
use crate::reporter::Reporter;

/// How long to keep trying a call that should outlast a restart of the server, or a cut in the
/// network. It is longer than a server waits for heartbeats by default, so that a caller never gives
/// up on an instance that is still being kept for it.
pub const RESTART_PATIENCE: Duration = Duration::from_secs(150);

/// How long any other call keeps trying.
const DEFAULT_PATIENCE: Duration = Duration::from_secs(3);
const RETRY_DELAY: Duration = Duration::from_millis(250);

/// An answer may take this much longer than the wait that was asked for.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(15);

/// A request to the API that has not been sent yet. [`Client::get`](crate::Client::get) and its
/// siblings make one.
#[must_use]
pub struct Call<'a> {
    transport: &'a Transport,
    reporter: &'a dyn Reporter,
    request: Request,
    patience: Duration,
}

impl<'a> Call<'a> {
    pub(super) fn new(
        transport: &'a Transport,
        reporter: &'a dyn Reporter,
        method: Method,
        url: Url,
    ) -> Self {
        let request = Request {
            method,
            url,
            headers: HeaderMap::new(),
            body: Bytes::new(),
            timeout: None,
        };
        Self {
            transport,
            reporter,
            request,
            patience: DEFAULT_PATIENCE,
        }
    }

    /// Adds a query parameter, if there is a value for it.
    pub fn query(mut self, name: &str, value: Option<impl Display>) -> Self {
        if let Some(value) = value {
            let mut query = self.request.url.query_pairs_mut();
            query.append_pair(name, &value.to_string());
        }
        self
    }

    /// Asks the API to hold its answer for up to this long, until the work has ended.
    pub fn wait(self, wait: Duration) -> Self {
        self.query("wait", Some(wait.as_secs_f64()))
    }

    /// Like [`wait`](Self::wait), and takes the connection for lost if the answer is much later.
    /// It does not suit a call in which the API first has to ask the app's endpoint something.
    pub fn wait_with_timeout(mut self, wait: Duration) -> Self {
        self.request.timeout = Some(wait + TIMEOUT_MARGIN);
        self.wait(wait)
    }

    /// Adds a header. A value that HTTP does not allow is left out.
    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        if let Ok(value) = HeaderValue::from_str(value) {
            self.request.headers.insert(name, value);
        }
        self
    }

    /// Sends this value as the JSON body.
    pub fn json(self, body: &impl Serialize) -> Self {
        self.json_bytes(json::text(body).into_bytes())
    }

    /// Sends these bytes, which are JSON already, as the body.
    pub fn json_bytes(mut self, body: Vec<u8>) -> Self {
        self.request.body = body.into();
        self.header("content-type", "application/json")
    }

    /// Sets how long to keep trying while the server or its database is away. The default is 3 s.
    pub fn retry_for(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// Sends the request, and returns the answer both decoded and as text.
    pub async fn send<T: DeserializeOwned>(self) -> Result<Answer<T>> {
        let response = self.send_with_retries().await?;
        Ok(Answer {
            value: serde_json::from_str(&response.text).map_err(|_| self.foreign_answer())?,
            is_pending: response.status == StatusCode::ACCEPTED,
            text: response.text,
        })
    }

    /// Sends the request, and returns only the decoded answer.
    pub async fn value<T: DeserializeOwned>(self) -> Result<T> {
        Ok(self.send().await?.value)
    }

    /// Sends a request whose answer is a list, and returns each item both decoded and as text.
    pub async fn items<T: DeserializeOwned>(self) -> Result<Vec<Answer<T>>> {
        let response = self.send_with_retries().await?;
        let items: Vec<Box<RawValue>> =
            serde_json::from_str(&response.text).map_err(|_| self.foreign_answer())?;
        Answer::of_each(&items).map_err(|_| self.foreign_answer())
    }

    fn foreign_answer(&self) -> Error {
        Error::ForeignAnswer(self.request.url.path().to_owned())
    }

    async fn send_with_retries(&self) -> Result<Response> {
        let schedule = ConstantBuilder::new()
            .with_delay(RETRY_DELAY)
            .without_max_times();

        // The time counts from the first failure, since a call may wait for long before it fails.
        let mut first_failure = None;
        let should_retry = |error: &Error| {
            let failing_for = first_failure.get_or_insert_with(Instant::now).elapsed();
            self.may_send_again_after(error) && failing_for < self.patience
        };

        // A short wait needs no explanation, and a long one needs it once.
        let mut should_warn = self.patience >= RESTART_PATIENCE;
        let warn_once = |error: &Error, _delay: Duration| {
            if should_warn {
                let seconds = self.patience.as_secs();
                let warning = format!("{error}. Trying again for up to {seconds} s");
                self.reporter.warn(&warning);
                should_warn = false;
            }
        };

        let attempt = || self.send_once();
        attempt
            .retry(schedule)
            .when(should_retry)
            .notify(warn_once)
            .await
    }

    async fn send_once(&self) -> Result<Response> {
        let response = self.transport.send(&self.request).await?;
        if response.status.is_success() {
            return Ok(response);
        }
        match serde_json::from_str::<Problem>(&response.text) {
            Ok(problem) => Err(Error::Refused(problem)),
            Err(_) => Err(Error::ForeignError {
                server: self.request.server(),
                status: response.status,
            }),
        }
    }

    /// Whether another try might work, and could not make the same thing happen twice.
    fn may_send_again_after(&self, error: &Error) -> bool {
        let is_idempotent = self.request.method != Method::POST
            || self.request.headers.contains_key("idempotency-key");
        match error {
            Error::CannotConnect { .. } => true,
            Error::NoAnswer { .. } => is_idempotent,
            Error::Refused(problem) => is_idempotent && is_temporary(problem.status),
            Error::ForeignError { status, .. } => is_idempotent && is_temporary(status.as_u16()),
            _ => false,
        }
    }
}

/// These are the statuses of a server that is restarting, or whose database is.
fn is_temporary(status: u16) -> bool {
    matches!(status, 502..=504)
}
