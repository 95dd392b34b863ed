//! What a successful call returns.

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

/// The body of a successful call to the API.
pub struct Answer<T> {
    /// The body, decoded.
    pub value: T,
    /// The body exactly as it came, for passing on to other programs.
    pub text: String,
    /// Whether the work that the call began is still going on (HTTP 202).
    pub is_pending: bool,
}

impl<T: DeserializeOwned> Answer<T> {
    /// Makes an answer of each item in a JSON list, so that each keeps its own text.
    pub(super) fn of_each(items: &[Box<RawValue>]) -> serde_json::Result<Vec<Self>> {
        let mut answers = Vec::new();
        for item in items {
            answers.push(Self {
                value: serde_json::from_str(item.get())?,
                text: item.get().to_owned(),
                is_pending: false,
            });
        }
        Ok(answers)
    }
}
