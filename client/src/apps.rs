//! Which app a caller means, when it names none.

use std::time::Duration;

use setpiece_common::text::sha256_hex;
use setpiece_core::sdk::FailureCode;
use setpiece_queue::use_cases::apps::{App, NewApp};

use crate::api::Client;
use crate::error::{Error, Result};
use crate::files::repository_root;
use crate::rate_limit::RateLimitRetries;

/// Returns the name of the app to work on. That is `named` if it is given, or else the only app
/// that there is. Among several, an embedded service takes the one made for this checkout.
///
/// `patience` is how long to keep trying while the server is away.
pub async fn choose_app(
    client: &Client,
    named: Option<&str>,
    patience: Duration,
) -> Result<String> {
    if let Some(name) = named {
        return Ok(name.to_owned());
    }
    let apps: Vec<App> = client.get(&[&"apps"]).retry_for(patience).value().await?;
    let mut names: Vec<String> = apps.into_iter().map(|app| app.name).collect();
    if names.is_empty() {
        return Err(Error::NoApp);
    }
    if names.len() == 1 {
        return Ok(names.remove(0));
    }
    let own_name = repository_app_name()?;
    if client.is_embedded() && names.contains(&own_name) {
        return Ok(own_name);
    }
    Err(Error::SeveralApps(names))
}

/// A name that stays the same for one checkout, and differs between two folders of the same name.
pub fn repository_app_name() -> Result<String> {
    let root = repository_root()?;
    let folder = root.file_name().unwrap_or_default().to_string_lossy();
    let words: Vec<&str> = folder
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let mut name = words.join("-");
    name.truncate(40);
    if name.is_empty() {
        name.push_str("app");
    }
    let path_hash = sha256_hex(root.as_os_str().as_encoded_bytes());
    Ok(format!("{name}-{}", &path_hash[..6]))
}

pub async fn app_exists(client: &Client, name: &str) -> Result<bool> {
    match client.get(&[&"apps", &name]).value::<App>().await {
        Ok(_) => Ok(true),
        Err(error) if error.has_code("app_not_found") => Ok(false),
        Err(error) => Err(error),
    }
}

/// It is no error if another command has just added the same app.
pub async fn add_app(client: &Client, app: &NewApp) -> Result<()> {
    let mut retries = RateLimitRetries::default();
    loop {
        let Err(error) = client.post(&[&"apps"]).json(app).value::<App>().await else {
            return Ok(());
        };
        if error.has_code("app_exists") {
            return Ok(());
        }
        if !error.has_code(FailureCode::RateLimited.as_str())
            || !retries.wait_for_next(client).await
        {
            return Err(error);
        }
    }
}
