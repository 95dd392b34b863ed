//! What every command that calls the API has at hand.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use setpiece_client::{Answer, Client, Project, choose_app};

use crate::output;

/// How long a command that a person waits for keeps trying a server that is away.
pub const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Context {
    pub client: Client,
    /// From `--app` or `SETPIECE_APP`.
    pub app: Option<String>,
    pub json: bool,
    pub project: Arc<OnceLock<Project>>,
}

impl Context {
    /// The project file is read only when it is needed, so that a mistake in it blocks no teardown.
    pub fn project(&self) -> Result<&Project> {
        if let Some(project) = self.project.get() {
            return Ok(project);
        }
        let project = Project::find()?;
        Ok(self.project.get_or_init(|| project))
    }

    /// The app of `--app`, `SETPIECE_APP` or the project file.
    pub fn named_app(&self) -> Result<Option<String>> {
        match &self.app {
            Some(app) => Ok(Some(app.clone())),
            None => Ok(self.project()?.app()?),
        }
    }

    /// The app that was named, the only one, or this repository's own.
    pub async fn app(&self) -> Result<String> {
        Ok(choose_app(&self.client, self.named_app()?.as_deref(), PATIENCE).await?)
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
