//! What an actor did and saw. It holds no credentials.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::chaos::Injected;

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
    pub events: Vec<Value>,
    /// What the model thought before each event. The judge is not shown it, since it is no evidence.
    pub thoughts: Vec<String>,
    pub chaos_injected: Vec<Injected>,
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
