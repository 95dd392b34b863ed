//! One step of the model's: what it asks for, and what comes of it.

use serde::Deserialize;
use serde_json::{Map, Value};
use setpiece_checks::value::Json;
use setpiece_common::json;
use setpiece_common::text::shortened;

use crate::trajectory::{Screenshot, cut_body};

/// The model's answer. Through HTTP it gives `path`, `body` and `headers`, and in a browser `ref` and `text`.
#[derive(Deserialize)]
pub(super) struct NextAction {
    pub thought: String,
    pub action: String,
    #[serde(default)]
    pub path: String,
    #[serde(default)]
    pub body: Json,
    #[serde(default)]
    pub headers: Vec<String>,
    #[serde(default, rename = "ref")]
    pub reference: u32,
    #[serde(default)]
    pub text: String,
}

/// One step as the trajectory records it, masked.
#[derive(Default)]
pub(super) struct Exchange {
    pub asked: Map<String, Value>,
    pub answered: Map<String, Value>,
    /// The body or the page that is in `answered`, with the key that it has there.
    pub body: Option<(&'static str, Body)>,
    pub screenshot: Option<Screenshot>,
}

impl Exchange {
    pub fn answer(&mut self, key: &str, value: impl Into<Value>) {
        self.answered.insert(key.into(), value.into());
    }

    pub fn answer_with_body(&mut self, key: &'static str, body: Body) {
        self.answer(key, body.recorded());
        self.body = Some((key, body));
    }
}

/// A body or a page that is shown a part at a time. It is masked before it is cut, so that no half
/// of a credential is left.
pub(super) struct Body {
    whole: Value,
    text: String,
    characters: usize,
    /// How many characters have been shown.
    shown: usize,
    part_size: usize,
}

impl Body {
    pub fn new(masked: Value, part_size: usize) -> Self {
        let text = json::plain(&masked);
        Self {
            whole: masked,
            characters: text.chars().count(),
            text,
            shown: part_size,
            part_size,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn left_out(&self) -> usize {
        self.characters.saturating_sub(self.shown)
    }

    /// All that has been shown of it so far.
    pub fn recorded(&self) -> Value {
        match self.left_out() {
            0 => self.whole.clone(),
            left_out => cut_body(shortened(&self.text, self.shown), left_out),
        }
    }

    pub fn next_part(&mut self) -> String {
        let rest = self.text.chars().skip(self.shown);
        self.shown += self.part_size;
        rest.take(self.part_size).collect()
    }
}
