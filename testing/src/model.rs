//! A chat API whose answers follow from what it is sent.
//!
//! As the actor it reads an intent as a script, `GET /orders; PUT /orders/$ID | body | Name: value`, in which `$ID`
//! is the first id that it was shown, and `GRANTED` the last access token. As the judge it holds `shows X` true if the
//! events have X in them, and `lacks X` if they do not.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::endpoint::PLANTED;
use crate::sync::lock;
use crate::{Site, serve};

/// What to answer in place of the usual.
#[derive(Clone)]
pub enum Turn {
    Usual,
    Say(String),
    Reply(u16, Value),
    Hang,
}

#[derive(Default)]
pub struct Transcript {
    pub requests: Vec<Value>,
    /// For the next calls, in turn.
    pub script: VecDeque<Turn>,
    /// For all calls after those.
    pub then: Option<Turn>,
    pub delay: Duration,
    pub most_at_once: usize,
    at_once: usize,
}

pub struct Model(Arc<Mutex<Transcript>>);

impl Model {
    /// Also points the site at it.
    pub async fn start(site: &mut Site) -> Self {
        let transcript = Arc::<Mutex<Transcript>>::default();
        let shared = transcript.clone();
        let handler = async move |headers: HeaderMap, Json(request)| {
            respond(&shared, &headers, request).await
        };
        let url =
            serve(axum::Router::new().route("/v1/chat/completions", axum::routing::post(handler)))
                .await;
        site.set("SETPIECE_LLM_URL", format!("{url}/v1"))
            .set("SETPIECE_LLM_MODEL", "scripted");
        site.set("SETPIECE_LLM_KEY", format!("{PLANTED}-model-key"));
        Self(transcript)
    }

    pub fn transcript(&self) -> MutexGuard<'_, Transcript> {
        lock(&self.0)
    }

    /// The messages of each call that asked for this shape: `move`, `judgment` or `review`.
    pub fn heard(&self, shape: &str) -> Vec<String> {
        let requests = self.transcript().requests.clone();
        requests
            .iter()
            .filter(|request| format(request)["name"] == shape)
            .map(|request| contents(request).join("\n"))
            .collect()
    }
}

fn format(request: &Value) -> &Value {
    &request["response_format"]["json_schema"]
}

fn contents(request: &Value) -> Vec<&str> {
    request["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|message| message["content"].as_str().unwrap())
        .collect()
}

async fn respond(transcript: &Mutex<Transcript>, headers: &HeaderMap, request: Value) -> Response {
    let given = headers["authorization"].to_str().unwrap();
    let (turn, delay) = {
        let mut transcript = lock(transcript);
        transcript.requests.push(request.clone());
        transcript.at_once += 1;
        transcript.most_at_once = transcript.most_at_once.max(transcript.at_once);
        (
            transcript
                .script
                .pop_front()
                .or(transcript.then.clone())
                .unwrap_or(Turn::Usual),
            transcript.delay,
        )
    };
    tokio::time::sleep(delay).await;
    lock(transcript).at_once -= 1;
    let content = match turn {
        _ if given != format!("Bearer {PLANTED}-model-key") => {
            return (StatusCode::UNAUTHORIZED, format!("Incorrect key: {given}")).into_response();
        }
        Turn::Reply(status, body) => {
            return (
                StatusCode::from_u16(status).unwrap(),
                [("retry-after-ms", "1")],
                Json(body),
            )
                .into_response();
        }
        Turn::Hang => std::future::pending().await,
        Turn::Say(content) => content,
        Turn::Usual if format(&request)["name"] == "move" => act(&contents(&request)).to_string(),
        Turn::Usual => {
            assess(contents(&request)[1], format(&request)["name"] == "review").to_string()
        }
    };
    let choice =
        json!({ "finish_reason": "stop", "message": { "role": "assistant", "content": content } });
    Json(json!({ "choices": [choice], "usage": { "prompt_tokens": 100, "completion_tokens": 10 } }))
        .into_response()
}

fn act(messages: &[&str]) -> Value {
    let briefed_at = messages
        .iter()
        .rposition(|message| message.contains("for this intent: "))
        .unwrap();
    let briefing: Value = messages[briefed_at]
        .rsplit("for this intent: ")
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let step = briefing["intent"]
        .as_str()
        .unwrap()
        .split("; ")
        .nth((messages.len() - 1 - briefed_at) / 2);
    let id = messages
        .iter()
        .find_map(|message| message.split("\"id\":\"").nth(1)?.split('"').next());
    let handle = messages.iter().rev().find_map(|message| {
        message
            .split("\"access_token\":\"")
            .nth(1)?
            .split('"')
            .next()
    });
    let step = step
        .unwrap_or("FINISH ")
        .replace("$ID", id.unwrap_or_default())
        .replace("GRANTED", handle.unwrap_or_default());
    let (action, rest) = step.split_once(' ').unwrap();
    let mut parts = rest.split('|').map(str::trim);
    let (path, body) = (parts.next(), parts.next().unwrap_or_default());
    json!({ "thought": "All is going well", "action": action, "path": path, "body": body, "headers": parts.collect::<Vec<_>>() })
}

fn assess(question: &str, is_review: bool) -> Value {
    let record: Vec<_> = question
        .lines()
        .filter_map(|line| line.strip_prefix("Event ")?.split_once(": "))
        .collect();
    let answer = |(key, statement): (&str, &str)| {
        let statement: String = serde_json::from_str(statement).unwrap();
        let (verb, text) = statement.split_once(' ').unwrap();
        let found = record
            .iter()
            .find(|(_, event)| event.replace('"', "").contains(text));
        let (event, quote) = found
            .or(record.first())
            .map_or((0, ""), |(number, event)| (number.parse().unwrap(), *event));
        let flaw = if statement.contains("works") {
            "too_vague"
        } else {
            "none"
        };
        let answer = match is_review {
            true => {
                json!({ "reason": "It names nothing to see", "flaw": flaw, "rewrite": "shows paid" })
            }
            false => {
                json!({ "event": event, "quote": quote, "reason": format!("Looked for {text}"), "is_true": found.is_some() == (verb == "shows") })
            }
        };
        (key.to_owned(), answer)
    };
    question
        .lines()
        .filter(|line| line.starts_with("statement_"))
        .filter_map(|line| line.split_once(": "))
        .map(answer)
        .collect()
}
