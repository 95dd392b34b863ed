//! Asking an OpenAI-compatible chat API for an answer of a given shape.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use setpiece_common::json::{self, regex};
use setpiece_common::redact::Redactor;
use setpiece_common::text::shortened;
use url::Url;

use super::Result;
use super::retry::{self, Next};
use setpiece_checks::http::{Request, Response};

pub struct Model {
    /// Used unless a story or an option names another.
    pub name: String,
    /// With the URL and the key, and no body yet.
    blank: Request,
    retries: u32,
    /// By the model's name, since one story may name a model that is not there.
    outages: RefCell<HashMap<String, String>>,
    refuses_temperature: Cell<bool>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

/// A conversation in which every answer has one shape.
pub(super) struct Chat {
    pub model: String,
    pub temperature: Option<f64>,
    format: Value,
    messages: Vec<(&'static str, String)>,
}

impl std::ops::AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
        };
    }
}

impl std::fmt::Display for Tokens {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} tokens in, {} out", self.input, self.output)
    }
}

/// The schema of an object as strict mode wants it: every key is required, and there is no other.
pub(super) fn object_schema<K: Into<String>>(
    properties: impl IntoIterator<Item = (K, Value)>,
) -> Value {
    let properties: Map<_, _> = properties
        .into_iter()
        .map(|(key, schema)| (key.into(), schema))
        .collect();
    json!({ "type": "object", "required": properties.keys().collect::<Vec<_>>(), "properties": properties, "additionalProperties": false })
}

/// JSON on one line, which text from the app cannot break out of. Servers such as llama.cpp take a chat
/// template's own markers for real wherever they stand, so those are escaped too.
pub(super) fn quoted(value: &impl Serialize) -> String {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"<[|｜]|</?(s|think|tool_\w+|\w+_of_turn)>|<</?SYS|\[/?(INST|SYSTEM_PROMPT|TOOL_\w+)\]",
        )
    });
    let escaped = |found: &Captures| format!("\\u{:04x}{}", found[0].as_bytes()[0], &found[0][1..]);
    MARKER.replace_all(&json::text(value), escaped).into_owned()
}

impl Chat {
    pub fn new(model: &str, instructions: String, shape: &str, schema: Value) -> Self {
        let format = json!({ "type": "json_schema", "json_schema": { "name": shape, "strict": true, "schema": schema } });
        Self {
            model: model.into(),
            temperature: None,
            format,
            messages: vec![("system", instructions)],
        }
    }

    /// Some chat templates refuse two turns of the user in a row.
    pub fn say(&mut self, text: String) {
        match self.messages.last_mut() {
            Some(("user", said)) => *said += &format!("\n\n{text}"),
            _ => self.messages.push(("user", text)),
        }
    }
}

impl Model {
    /// `url` ends in `/v1`, or in `/chat/completions` itself.
    pub fn new(
        mut url: Url,
        name: String,
        key: Option<&str>,
        retries: u32,
        timeout: Duration,
    ) -> Result<Self> {
        url.set_path(&format!(
            "{}/chat/completions",
            url.path()
                .trim_end_matches('/')
                .trim_end_matches("/chat/completions")
        ));
        let mut blank = Request {
            method: Method::POST,
            timeout,
            ..Request::get(url)
        };
        key.iter()
            .try_for_each(|key| blank.set_header("authorization", &format!("Bearer {key}")))
            .map_err(|error| setpiece_checks::error::describe(&error))?;
        Ok(Self {
            name,
            blank,
            retries,
            outages: RefCell::default(),
            refuses_temperature: Cell::new(false),
        })
    }

    /// Once a call has shown that a model is out of reach, nothing more is sent to it.
    pub fn check(&self, name: &str) -> Result<()> {
        self.outages.borrow().get(name).cloned().map_or(Ok(()), Err)
    }

    /// An answer that is not of the shape, or that `accept` refuses, is asked for once more.
    pub(super) async fn ask<T: DeserializeOwned, U>(
        &self,
        chat: &mut Chat,
        tokens: &mut Tokens,
        accept: impl Fn(T) -> Result<U>,
    ) -> Result<U> {
        let mut is_last_try = false;
        loop {
            let answer = self.complete(chat, tokens).await?;
            // A server that ignores the format leaves the model free to fence its JSON.
            let bare = answer
                .trim()
                .trim_start_matches("```json")
                .trim_matches('`');
            let usable = serde_json::from_str(bare)
                .map_err(|error| shortened(&error.to_string(), 200))
                .and_then(&accept);
            chat.messages.push(("assistant", answer));
            match usable {
                Err(cause) if is_last_try => {
                    return Err(format!("the model's answer makes no sense: {cause}"));
                }
                Err(cause) => chat.say(format!(
                    "That answer cannot be used: {cause}. Answer again, with the JSON object alone."
                )),
                usable => return usable,
            }
            is_last_try = true;
        }
    }

    async fn complete(&self, chat: &Chat, tokens: &mut Tokens) -> Result<String> {
        let reply = self.call(chat).await?.json().unwrap_or_default();
        let used = |kind: &str| reply["usage"][kind].as_u64().unwrap_or_default();
        *tokens += Tokens {
            input: used("prompt_tokens"),
            output: used("completion_tokens"),
        };
        let choice = &reply["choices"][0];
        match (choice["finish_reason"].as_str(), &choice["message"]["refusal"], &choice["message"]["content"]) {
            (Some("length"), ..) => Err("the model's answer was cut off at its limit of tokens".into()),
            (Some("content_filter"), ..) => Err("the server's content filter held the model's answer back".into()),
            (_, Value::String(reason), _) if !reason.is_empty() => {
                Err(format!("the model refused: {}", shortened(reason, 200)))
            }
            (.., Value::String(answer)) => Ok(answer.clone()),
            _ => {
                Err("the model's server answered with no message; is SETPIECE_LLM_URL an OpenAI-compatible API?".into())
            }
        }
    }

    async fn call(&self, chat: &Chat) -> Result<Response> {
        let mut retries_made = 0;
        loop {
            self.check(&chat.model)?;
            let temperature = chat.temperature.filter(|_| !self.refuses_temperature.get());
            let refusal = match self
                .request(chat, temperature)
                .send()
                .await
                .map_err(|error| setpiece_checks::error::describe(&error))
            {
                Ok(response) if response.status.is_success() => return Ok(response),
                refusal => refusal,
            };
            // Reasoning models take no temperature but their own.
            let body = refusal
                .as_ref()
                .ok()
                .and_then(Response::json)
                .unwrap_or_default();
            let is_unsupported = body["error"]["code"]
                .as_str()
                .is_some_and(|code| code.starts_with("unsupported"));
            if temperature.is_some() && body["error"]["param"] == "temperature" && is_unsupported {
                self.refuses_temperature.set(true);
                continue;
            }
            match retry::after(refusal.as_ref().ok(), retries_made) {
                Next::RetryAfter(pause) if retries_made < self.retries => {
                    tokio::time::sleep(pause).await
                }
                Next::Fail => return Err(self.describe(refusal)),
                _ => {
                    return Err(self
                        .outages
                        .borrow_mut()
                        .entry(chat.model.clone())
                        .or_insert(self.describe(refusal))
                        .clone());
                }
            }
            retries_made += 1;
        }
    }

    fn request(&self, chat: &Chat, temperature: Option<f64>) -> Request {
        let messages: Value = chat
            .messages
            .iter()
            .map(|(role, content)| json!({ "role": role, "content": content }))
            .collect();
        let mut body =
            json!({ "model": chat.model, "messages": messages, "response_format": chat.format });
        temperature
            .into_iter()
            .for_each(|temperature| body["temperature"] = temperature.into());
        let mut request = self.blank.clone();
        request.set_body(body.to_string(), "application/json");
        request
    }

    fn describe(&self, refusal: Result<Response>) -> String {
        let response = match refusal {
            Ok(response) => response,
            Err(cause) => return format!("the model cannot be reached: {cause}"),
        };
        let mut redactor = Redactor::default();
        self.blank.register_secrets(&mut redactor);
        let hint = match response.status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => ". Check SETPIECE_LLM_KEY",
            StatusCode::NOT_FOUND => {
                ". Check the model's name, and SETPIECE_LLM_URL, which usually ends in /v1"
            }
            _ => "",
        };
        format!(
            "the model's server answered {}{hint}",
            response.excerpt(&redactor)
        )
    }
}
