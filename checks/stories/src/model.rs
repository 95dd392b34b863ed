//! Asking an OpenAI-compatible chat API for an answer of a given shape.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use backon::Retryable;
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use setpiece_checks::http::{Request, RequestError, Response, SendError};
use setpiece_common::json;
use setpiece_common::redact::Redactor;
use setpiece_common::text::shortened;
use url::Url;

use crate::chat::{Chat, Quirks, Tokens};
use crate::error::{CallError, ModelError, UnusableAnswer};
use crate::reply::{parse_answer, text_of};
use crate::retry::{self, Next};

pub struct Model {
    /// Used unless a story or an option names another.
    pub name: String,
    /// A request with the URL and the key, and no body yet.
    template: Request,
    retries: u32,
    /// By the model's name, since one story may name a model that is not there.
    outages: RefCell<HashMap<String, Arc<CallError>>>,
    /// By the model's name.
    quirks: RefCell<HashMap<String, Quirks>>,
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
            quirks: RefCell::default(),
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
        let reply = json::lenient(&self.call(chat).await?.text()).unwrap_or_default();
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
        let answer = text_of(&message["content"]).ok_or(ModelError::NoMessage)?;
        chat.add_answer(answer.clone());
        Ok(answer)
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

    /// Asking again in a way that the model takes counts as no retry.
    async fn try_once(&self, chat: &Chat) -> Result<Response, TryFailure> {
        let mut quirks = self
            .quirks
            .borrow()
            .get(&chat.model)
            .copied()
            .unwrap_or_default();
        let mut response = self.send(chat, quirks).await?;
        let mut is_certain = true;
        loop {
            let is_bad_request = matches!(response.status.as_u16(), 400 | 422);
            if chat.max_tokens.is_some()
                && !quirks.refuses_max_tokens
                && complains_of(&response, "max_completion_tokens")
            {
                quirks.refuses_max_tokens = true;
            } else if chat.temperature.is_some()
                && !quirks.refuses_temperature
                && (is_bad_request || complains_of(&response, "temperature"))
            {
                // Servers refuse a temperature in all kinds of words, so the only sure test is to leave it out.
                quirks.refuses_temperature = true;
                is_certain = complains_of(&response, "temperature");
            } else {
                break;
            }
            response = self.send(chat, quirks).await?;
            if is_certain || response.status.is_success() {
                self.quirks.borrow_mut().insert(chat.model.clone(), quirks);
            }
        }
        if !response.status.is_success() {
            return Err(TryFailure::Refused(Box::new(response)));
        }
        Ok(response)
    }

    async fn send(&self, chat: &Chat, quirks: Quirks) -> Result<Response, TryFailure> {
        self.check_reachable(&chat.model)
            .map_err(TryFailure::KnownOutage)?;
        let mut request = self.template.clone();
        let body = chat.request_body(quirks).to_string();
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

fn complains_of(response: &Response, parameter: &str) -> bool {
    !response.status.is_success() && response.text().to_lowercase().contains(parameter)
}
