//! A conversation with the model, and how text from elsewhere is put into one.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use setpiece_common::json::{self, regex};

/// How many tokens the model has read and written.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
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

/// What a model has shown that it does not take.
#[derive(Default, Clone, Copy)]
pub(super) struct Quirks {
    pub refuses_temperature: bool,
    /// It wants the limit under the newer name, `max_completion_tokens`.
    pub refuses_max_tokens: bool,
}

/// A conversation in which every answer has one shape.
pub(super) struct Chat {
    pub model: String,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    format: Value,
    messages: Vec<Message>,
}

struct Message {
    role: &'static str,
    text: String,
    /// Each is a caption and a `data:` URL. They come before the text.
    pictures: Vec<(String, String)>,
}

impl Message {
    fn new(role: &'static str, text: String) -> Self {
        Self {
            role,
            text,
            pictures: Vec::new(),
        }
    }

    /// It is plain text if it can be, since a server for text models may take nothing else.
    fn content(&self) -> Value {
        if self.pictures.is_empty() {
            return self.text.as_str().into();
        }
        let mut parts = Vec::new();
        for (caption, url) in &self.pictures {
            parts.push(json!({ "type": "text", "text": caption }));
            parts.push(json!({ "type": "image_url", "image_url": { "url": url } }));
        }
        parts.push(json!({ "type": "text", "text": self.text }));
        parts.into()
    }
}

impl Chat {
    pub fn new(model: &str, instructions: String, shape: &str, schema: Value) -> Self {
        let format = json!({ "type": "json_schema", "json_schema": { "name": shape, "strict": true, "schema": schema } });
        Self {
            model: model.into(),
            temperature: None,
            max_tokens: None,
            format,
            messages: vec![Message::new("system", instructions)],
        }
    }

    pub fn add_answer(&mut self, text: String) {
        self.messages.push(Message::new("assistant", text));
    }

    /// The body of a request for the next answer.
    pub fn request_body(&self, quirks: Quirks) -> Value {
        let messages: Value = self
            .messages
            .iter()
            .map(|message| json!({ "role": message.role, "content": message.content() }))
            .collect();
        let mut body =
            json!({ "model": self.model, "messages": messages, "response_format": self.format });
        if let Some(temperature) = self.temperature
            && !quirks.refuses_temperature
        {
            body["temperature"] = temperature.into();
        }
        if let Some(limit) = self.max_tokens {
            let key = if quirks.refuses_max_tokens {
                "max_completion_tokens"
            } else {
                "max_tokens"
            };
            body[key] = limit.into();
        }
        body
    }

    /// Adds to the user's turn, since some chat templates refuse two turns of the user in a row.
    pub fn say(&mut self, text: String) {
        match self.messages.last_mut() {
            Some(said) if said.role == "user" => said.text += &format!("\n\n{text}"),
            _ => self.messages.push(Message::new("user", text)),
        }
    }

    /// Adds pictures to what was said last. Each is a caption and a `data:` URL.
    pub fn show(&mut self, pictures: Vec<(String, String)>) {
        if let Some(said) = self.messages.last_mut() {
            said.pictures.extend(pictures);
        }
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
