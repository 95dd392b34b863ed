//! What an actor did and saw. It holds no credentials.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use setpiece_checks::value::{Json, Rounding};
use setpiece_common::redact::Redactor;

use crate::chaos::Injected;

/// The keys under which an event has what the app showed.
pub(crate) const RESPONSE_BODY: &str = "response_body";
pub(crate) const PAGE: &str = "page";

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trajectory {
    pub instance: Option<String>,
    /// For the tokens in criteria, which may change before it is judged again.
    pub values: Map<String, Value>,
    /// One for each story that was acted out. Events are numbered from 1 through all of them.
    pub legs: Vec<Leg>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Leg {
    pub story: String,
    #[serde(deserialize_with = "to_the_last_digit")]
    pub events: Vec<Value>,
    /// What the model thought before each event. The judge is not shown it, since it is no evidence.
    pub thoughts: Vec<String>,
    pub chaos_injected: Vec<Injected>,
    /// The page after an event, by the event's position in this leg.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub screenshots: BTreeMap<usize, Screenshot>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Screenshot {
    pub jpeg_base64: String,
    /// What can be read in it. It is needed only until all credentials are known.
    #[serde(skip)]
    pub(crate) texts: Vec<String>,
}

impl Screenshot {
    pub fn data_url(&self) -> String {
        format!("data:image/jpeg;base64,{}", self.jpeg_base64)
    }
}

impl Leg {
    pub(crate) fn add(&mut self, event: Value, thought: String) {
        self.events.push(event);
        self.thoughts.push(thought);
    }

    /// Masks the credentials in its events and thoughts, and drops each screenshot in which one can be read.
    pub(crate) fn mask(&mut self, redactor: &Redactor) {
        for event in &mut self.events {
            *event = redactor.known_in(event.take());
        }
        for thought in &mut self.thoughts {
            *thought = redactor.text(thought);
        }
        self.screenshots.retain(|_, screenshot| {
            let texts = std::mem::take(&mut screenshot.texts);
            texts.iter().all(|text| redactor.text(text) == *text)
        });
    }
}

/// serde_json's own parser may be off in the last digit of a long fraction.
fn to_the_last_digit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Value>, D::Error> {
    let events = Vec::<Json>::deserialize(deserializer)?;
    Ok(events
        .iter()
        .map(|event| event.to_value(Rounding::KeepDigits))
        .collect())
}

/// What an event has in place of a body that is too long.
pub(crate) fn cut_body(start: String, characters_left_out: usize) -> Value {
    json!({ "start": start, "characters_left_out": characters_left_out })
}

/// Whether the event has only the start of the app's answer.
pub(crate) fn is_cut(event: &Value) -> bool {
    let mut shown = [RESPONSE_BODY, PAGE].into_iter();
    shown.any(|key| event[key].get("characters_left_out").is_some())
}

impl Trajectory {
    /// Each leg with the number of its first event.
    pub fn numbered(&self) -> Vec<(usize, &Leg)> {
        let mut numbered = Vec::new();
        let mut first = 1;
        for leg in &self.legs {
            numbered.push((first, leg));
            first += leg.events.len();
        }
        numbered
    }
}
