//! What every API command has at hand.

use std::path::PathBuf;

use anyhow::Result;
use setpiece_api::routes::apps::App;
use setpiece_core::ids;

use crate::client::{Answer, Client};
use crate::exit::usage;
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
        self.app_within(std::time::Duration::from_secs(3)).await
    }

    pub async fn app_within(&self, patience: std::time::Duration) -> Result<String> {
        if let Some(app) = &self.app {
            return Ok(app.clone());
        }
        let mut names: Vec<_> = self
            .client
            .get(&[&"apps"])
            .patience(patience)
            .value::<Vec<App>>()
            .await?
            .into_iter()
            .map(|app| app.name)
            .collect();
        match names.len() {
            0 => Err(usage(
                "there is no app yet; add one with `setpiece app add NAME --url URL`, or give `up` or `run` a `--url`",
            )),
            1 => Ok(names.remove(0)),
            _ => Some(repository_app()?)
                .filter(|own| self.client.is_embedded() && names.contains(own))
                .ok_or_else(|| {
                    usage(format!(
                        "there are several apps, so give `--app` or set SETPIECE_APP: {}",
                        names.join(", ")
                    ))
                }),
        }
    }

    /// Prints the API's own JSON, or what `for_people` makes of it.
    pub fn show<T>(&self, answer: &Answer<T>, for_people: impl FnOnce(&T)) {
        if self.json {
            output::print_exactly(&answer.text)
        } else {
            for_people(&answer.value)
        }
    }

    pub fn show_all<T>(&self, answers: &[Answer<T>], for_people: impl FnOnce(Vec<&T>)) {
        if self.json {
            output::print_exactly(format_args!(
                "[{}]",
                answers
                    .iter()
                    .map(|answer| answer.text.as_str())
                    .collect::<Vec<_>>()
                    .join(",")
            ));
        } else {
            for_people(answers.iter().map(|answer| &answer.value).collect());
        }
    }
}

/// The top of the checkout that holds the working folder, or that folder itself.
pub fn repository() -> Result<PathBuf> {
    let here = std::env::current_dir()?;
    Ok(here
        .ancestors()
        .find(|folder| folder.join(".git").exists())
        .unwrap_or(&here)
        .to_owned())
}

/// A name that stays the same for one checkout, and differs between two of the same name.
pub fn repository_app() -> Result<String> {
    let root = repository()?;
    let folder = root.file_name().unwrap_or_default().to_string_lossy();
    let words: Vec<_> = folder
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let name: String = if words.is_empty() {
        "app".into()
    } else {
        words.join("-").chars().take(40).collect()
    };
    Ok(format!(
        "{name}-{}",
        &ids::sha256_hex(root.as_os_str().as_encoded_bytes())[..6]
    ))
}
