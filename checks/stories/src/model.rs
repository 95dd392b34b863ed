//! Asking an OpenAI-compatible chat API for an answer of a given shape.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use backon::Retryable;
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use setpiece_checks::http::{Request, RequestError, Response, SendError};
use setpiece_common::redact::Redactor;
use setpiece_common::text::shortened;
use url::Url;

use crate::chat::{Chat, Tokens};
use crate::error::{CallError, ModelError, UnusableAnswer};
use crate::retry::{self, Next};

pub struct Model {
    /// Used unless a story or an option names another.
    pub name: String,
    /// A request with the URL and the key, and no body yet.
    template: Request,
    retries: u32,
    /// By the model's name, since one story may name a model that is not there.
    outages: RefCell<HashMap<String, Arc<CallError>>>,
    refuses_temperature: Cell<bool>,
}

/// Why one try of a call failed.
enum TryFailure {
    /// Another call has found the model out of reach, so nothing was sent.
    KnownOutage(ModelError),
    NoAnswer(SendError),
    Refused(Box<Response>),
}

impl TryFailure {
    fn next(&self, backoff: Duration) -> Next {
        match self {
            Self::KnownOutage(_) => Next::GiveUp,
            Self::NoAnswer(_) => retry::after(None, backoff),
            Self::Refused(response) => retry::after(Some(response), backoff),
        }
    }
}

impl Model {
    /// `url` ends in `/v1`, or in `/chat/completions` itself. It fails if `key` cannot go in a header.
    pub fn new(
        mut url: Url,
        name: String,
        key: Option<&str>,
        retries: u32,
        timeout: Duration,
    ) -> Result<Self, RequestError> {
        let base = url
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/chat/completions");
        url.set_path(&format!("{base}/chat/completions"));
        let mut template = Request {
            method: Method::POST,
            timeout,
            ..Request::get(url)
        };
        if let Some(key) = key {
            template.set_header("authorization", &format!("Bearer {key}"))?;
        }
        Ok(Self {
            name,
            template,
            retries,
            outages: RefCell::default(),
            refuses_temperature: Cell::new(false),
        })
    }

    /// Once a call has shown that a model is out of reach, nothing more is sent to it.
    pub fn check_reachable(&self, name: &str) -> Result<(), ModelError> {
        match self.outages.borrow().get(name) {
            Some(outage) => Err(ModelError::Call(outage.clone())),
            None => Ok(()),
        }
    }

    /// An answer that is not of the shape, or that `accept` refuses, is asked for once more.
    pub(crate) async fn ask<T: DeserializeOwned, U>(
        &self,
        chat: &mut Chat,
        tokens: &mut Tokens,
        accept: impl Fn(T) -> Result<U, UnusableAnswer>,
    ) -> Result<U, ModelError> {
        let first = self.complete(chat, tokens).await?;
        let problem = match parse_answer(&first).and_then(&accept) {
            Ok(usable) => return Ok(usable),
            Err(problem) => problem,
        };
        chat.say(format!(
            "That answer cannot be used: {problem}. Answer again, with the JSON object alone."
        ));
        let second = self.complete(chat, tokens).await?;
        parse_answer(&second)
            .and_then(&accept)
            .map_err(ModelError::Unusable)
    }

    /// Gets the model's next message, and adds it to the chat.
    async fn complete(&self, chat: &mut Chat, tokens: &mut Tokens) -> Result<String, ModelError> {
        let reply = self.call(chat).await?.json().unwrap_or_default();
        let used = |kind: &str| reply["usage"][kind].as_u64().unwrap_or_default();
        *tokens += Tokens {
            input: used("prompt_tokens"),
            output: used("completion_tokens"),
        };

        let choice = &reply["choices"][0];
        match choice["finish_reason"].as_str() {
            Some("length") => return Err(ModelError::CutOff),
            Some("content_filter") => return Err(ModelError::Filtered),
            _ => {}
        }
        let message = &choice["message"];
        if let Value::String(reason) = &message["refusal"]
            && !reason.is_empty()
        {
            return Err(ModelError::Declined(shortened(reason, 200)));
        }
        let answer = message["content"].as_str().ok_or(ModelError::NoMessage)?;
        chat.add_answer(answer.to_owned());
        Ok(answer.to_owned())
    }

    /// Sends the chat, and again after a failure that may pass, for as often as is allowed.
    async fn call(&self, chat: &Chat) -> Result<Response, ModelError> {
        let pause_after =
            |failure: &TryFailure, backoff: Option<Duration>| match failure.next(backoff?) {
                Next::RetryAfter(pause) => Some(pause),
                Next::GiveUp | Next::Fail => None,
            };
        let backoff = (0..self.retries).map(retry::backoff);
        let try_once = || self.try_once(chat);
        let failure = match try_once.retry(backoff).adjust(pause_after).await {
            Ok(response) => return Ok(response),
            Err(failure) => failure,
        };

        let is_requests_fault = failure.next(Duration::ZERO) == Next::Fail;
        let error = Arc::new(match failure {
            TryFailure::KnownOutage(error) => return Err(error),
            TryFailure::NoAnswer(error) => CallError::Unreachable(error),
            TryFailure::Refused(response) => self.refusal(&response),
        });
        if is_requests_fault {
            return Err(error.into());
        }
        // The first outage is kept, so that every trajectory gives the same cause.
        let mut outages = self.outages.borrow_mut();
        let outage = outages.entry(chat.model.clone()).or_insert(error);
        Err(outage.clone().into())
    }

    async fn try_once(&self, chat: &Chat) -> Result<Response, TryFailure> {
        let temperature = if self.refuses_temperature.get() {
            None
        } else {
            chat.temperature
        };
        let mut response = self.send(chat, temperature).await?;
        // Reasoning models take no temperature but their own. Leaving it out counts as no retry.
        if temperature.is_some() && is_temperature_refused(&response) {
            self.refuses_temperature.set(true);
            response = self.send(chat, None).await?;
        }
        if !response.status.is_success() {
            return Err(TryFailure::Refused(Box::new(response)));
        }
        Ok(response)
    }

    async fn send(&self, chat: &Chat, temperature: Option<f64>) -> Result<Response, TryFailure> {
        self.check_reachable(&chat.model)
            .map_err(TryFailure::KnownOutage)?;
        let mut request = self.template.clone();
        let body = chat.request_body(temperature).to_string();
        request.set_body(body, "application/json");
        request.send().await.map_err(TryFailure::NoAnswer)
    }

    fn refusal(&self, response: &Response) -> CallError {
        let mut redactor = Redactor::default();
        self.template.register_secrets(&mut redactor);
        let hint = match response.status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => ". Check SETPIECE_LLM_KEY",
            StatusCode::NOT_FOUND => {
                ". Check the model's name, and SETPIECE_LLM_URL, which usually ends in /v1"
            }
            _ => "",
        };
        CallError::Refused {
            excerpt: response.excerpt(&redactor),
            hint,
        }
    }
}

fn is_temperature_refused(response: &Response) -> bool {
    if response.status.is_success() {
        return false;
    }
    let body = response.json().unwrap_or_default();
    let code = body["error"]["code"].as_str().unwrap_or_default();
    body["error"]["param"] == "temperature" && code.starts_with("unsupported")
}

fn parse_answer<T: DeserializeOwned>(answer: &str) -> Result<T, UnusableAnswer> {
    // A server that ignores the format leaves the model free to fence its JSON.
    let bare = answer
        .trim()
        .trim_start_matches("```json")
        .trim_matches('`');
    serde_json::from_str(bare)
        .map_err(|error| UnusableAnswer::WrongShape(shortened(&error.to_string(), 200)))
}
