//! What every command that calls the API has at hand.

use std::time::Duration;

use anyhow::Result;
use setpiece_client::{Answer, Client, choose_app};

use crate::output;

#[derive(Clone)]
pub struct Context {
    pub client: Client,
    /// From `--app` or `SETPIECE_APP`.
    pub app: Option<String>,
    pub json: bool,
}

impl Context {
    /// The app that was named, the only one, or this repository's own.
    pub async fn app(&self) -> Result<String> {
        Ok(choose_app(&self.client, self.app.as_deref(), Duration::from_secs(3)).await?)
    }

    /// Prints the API's own JSON with `--json`, and otherwise calls `for_people`.
    pub fn show<T>(&self, answer: &Answer<T>, for_people: impl FnOnce(&T)) {
        if self.json {
            output::print_exactly(&answer.text);
        } else {
            for_people(&answer.value);
        }
    }

    /// Like `show`, for several answers that make one list.
    pub fn show_all<T>(&self, answers: &[Answer<T>], for_people: impl FnOnce(&[&T])) {
        if self.json {
            let texts: Vec<&str> = answers.iter().map(|answer| answer.text.as_str()).collect();
            output::print_exactly(format_args!("[{}]", texts.join(",")));
        } else {
            let values: Vec<&T> = answers.iter().map(|answer| &answer.value).collect();
            for_people(&values);
        }
    }
}
