//! A chat API whose answers follow from what it is sent.
//!
//! As the actor it reads an intent as a script, `GET /orders; PUT /orders/$ID | body | Name: value`, in which `$ID`
//! is the first id that it was shown, and `GRANTED` the last access token. As the judge it holds `shows X` true if the
//! events have X in them, and `lacks X` if they do not.
//!
//! In a browser a step is `FILL Title | text`. It acts on the first control that has `Title` in its tag or its text, on
//! the latest page that has such a control.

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
        let router =
            axum::Router::new().route("/v1/chat/completions", axum::routing::post(handler));
        let url = serve(router).await;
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
        .map(|message| text_of(&message["content"]))
        .collect()
}

/// A message with pictures is a list, which has its text last.
fn text_of(content: &Value) -> &str {
    match content.as_array() {
        Some(parts) => parts.last().unwrap()["text"].as_str().unwrap(),
        None => content.as_str().unwrap(),
    }
}

impl Transcript {
    /// Records a call, and says what to answer.
    fn begin_call(&mut self, request: &Value) -> Turn {
        self.requests.push(request.clone());
        self.at_once += 1;
        self.most_at_once = self.most_at_once.max(self.at_once);
        match self.script.pop_front() {
            Some(turn) => turn,
            None => self.then.clone().unwrap_or(Turn::Usual),
        }
    }
}

async fn respond(transcript: &Mutex<Transcript>, headers: &HeaderMap, request: Value) -> Response {
    let turn = lock(transcript).begin_call(&request);
    let delay = lock(transcript).delay;
    tokio::time::sleep(delay).await;
    lock(transcript).at_once -= 1;

    let given = headers["authorization"].to_str().unwrap();
    if given != format!("Bearer {PLANTED}-model-key") {
        return (StatusCode::UNAUTHORIZED, format!("Incorrect key: {given}")).into_response();
    }
    let content = match turn {
        Turn::Reply(status, body) => {
            let status = StatusCode::from_u16(status).unwrap();
            return (status, [("retry-after-ms", "1")], Json(body)).into_response();
        }
        Turn::Hang => std::future::pending().await,
        Turn::Say(content) => content,
        Turn::Usual => usual_answer(&request).to_string(),
    };
    let choice =
        json!({ "finish_reason": "stop", "message": { "role": "assistant", "content": content } });
    Json(json!({ "choices": [choice], "usage": { "prompt_tokens": 100, "completion_tokens": 10 } }))
        .into_response()
}

fn usual_answer(request: &Value) -> Value {
    let messages = contents(request);
    match format(request)["name"].as_str() {
        Some("move") => act(&messages),
        Some("review") => answer_each_statement(messages[1], review),
        _ => answer_each_statement(messages[1], |statement| judge(messages[1], statement)),
    }
}

/// Makes the next request in the script that the intent spells out.
fn act(messages: &[&str]) -> Value {
    const BEFORE_BRIEFING: &str = "for this intent: ";
    let briefed_at = messages
        .iter()
        .rposition(|message| message.contains(BEFORE_BRIEFING))
        .unwrap();
    let (_, briefing) = messages[briefed_at].rsplit_once(BEFORE_BRIEFING).unwrap();
    let briefing: Value = briefing.parse().unwrap();

    // Each step so far has added two messages: the move, and what the app answered.
    let steps_taken = (messages.len() - 1 - briefed_at) / 2;
    let mut script = briefing["intent"].as_str().unwrap().split("; ");
    let first_id = messages
        .iter()
        .find_map(|message| string_field(message, "id"));
    let last_token = messages
        .iter()
        .rev()
        .find_map(|message| string_field(message, "access_token"));
    let step = script
        .nth(steps_taken)
        .unwrap_or("FINISH")
        .replace("$ID", first_id.unwrap_or_default())
        .replace("GRANTED", last_token.unwrap_or_default());

    let (action, rest) = step.split_once(' ').unwrap_or((&step, ""));
    let mut parts = rest.split('|').map(str::trim);
    let path = parts.next().unwrap_or_default();
    let body = parts.next().unwrap_or_default();
    if messages[0].contains("in a browser") {
        let (control, text) = match action {
            "CLICK" | "FILL" | "SELECT" | "UPLOAD" => (reference_of(path, messages), body),
            _ => (0, path),
        };
        return json!({ "thought": "All is going well", "action": action, "ref": control, "text": text });
    }
    let headers: Vec<&str> = parts.collect();
    json!({ "thought": "All is going well", "action": action, "path": path, "body": body, "headers": headers })
}

/// The reference of the control that has these words, or 0 if none has.
fn reference_of(words: &str, messages: &[&str]) -> u32 {
    for message in messages[1..].iter().rev() {
        for after_key in message.split(" ref=").skip(1) {
            let control = after_key.split("</").next().unwrap();
            if control.contains(words)
                && let Ok(reference) = control.split([' ', '>']).next().unwrap().parse()
            {
                return reference;
            }
        }
    }
    0
}

/// The value of the first JSON field of this name that a message quotes.
fn string_field<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = message.split_once(&format!("\"{name}\":\""))?;
    rest.split('"').next()
}

/// A question has a line such as `statement_1: "shows paid"` for each statement.
fn answer_each_statement(question: &str, answer: impl Fn(&str) -> Value) -> Value {
    let mut answers = serde_json::Map::new();
    for line in question.lines() {
        if line.starts_with("statement_")
            && let Some((key, quoted)) = line.split_once(": ")
        {
            let statement: String = serde_json::from_str(quoted).unwrap();
            answers.insert(key.to_owned(), answer(&statement));
        }
    }
    answers.into()
}

fn review(statement: &str) -> Value {
    let flaw = if statement.contains("works") {
        "too_vague"
    } else {
        "none"
    };
    json!({ "reason": "It names nothing to see", "flaw": flaw, "rewrite": "shows paid" })
}

fn judge(question: &str, statement: &str) -> Value {
    let events: Vec<(&str, &str)> = question
        .lines()
        .filter_map(|line| line.strip_prefix("Event ")?.split_once(": "))
        .collect();
    let (verb, text) = statement.split_once(' ').unwrap();
    let found = events
        .iter()
        .find(|(_, event)| event.replace('"', "").contains(text));
    let (event, quote) = match found.or(events.first()) {
        Some((number, event)) => (number.parse().unwrap(), *event),
        None => (0, ""),
    };
    let is_true = found.is_some() == (verb == "shows");
    json!({ "event": event, "quote": quote, "reason": format!("Looked for {text}"), "is_true": is_true })
}
