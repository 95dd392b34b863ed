//! Which app and deployment a caller means.

use std::time::Duration;

use setpiece_common::json;
use setpiece_core::endpoint::{parse_url, shown};
use setpiece_core::vault::Secret;
use setpiece_database::Database;
use setpiece_queue::use_cases::apps::NewApp;
use setpiece_queue::use_cases::deployments::{Deployment, HeaderFields};
use setpiece_queue::use_cases::previews::EndpointAt;
use setpiece_store::DEFAULT;

use crate::api::Client;
use crate::apps::{add_app, app_exists, choose_app, repository_app_name};
use crate::database::AppDatabase;
use crate::error::{Error, Result};
use crate::project::Project;

/// Asks a person for the endpoint's shared secret, or fails if there is no one to ask.
pub type AskForSecret = fn() -> Result<Secret>;

/// Where a caller wants data to be made.
#[derive(Default, Clone)]
pub struct Target {
    /// The app. If it is `None`, [`choose_app`] decides, or with `url` the checkout gets its own.
    pub app: Option<String>,
    /// Which running copy of the app gets the data. By default, the one named `default`.
    pub deployment: Option<String>,
    /// The address of the app's SDK endpoint, to use in place of a stored deployment.
    pub url: Option<String>,
    /// The secret that signs the calls to `url`. It is ignored without `url`.
    pub secret: Option<Secret>,
    /// Extra headers for the calls to `url`.
    pub headers: HeaderFields,
    /// The app's database. If nothing else is named and there is no server, Setpiece makes the rows there.
    pub database: Option<String>,
}

impl Target {
    /// Takes from the project file what the caller has not said.
    pub fn or_project(mut self, project: &Project) -> Result<Self> {
        if self.app.is_none() {
            self.app = project.app()?;
        }
        if self.url.is_none() && self.deployment.is_none() {
            self.url = project.url()?;
            self.deployment = project.deployment()?;
        }
        if self.url.is_some() {
            project.add_headers(&mut self.headers)?;
        } else if self.headers.is_empty() {
            self.secret = None;
        } else {
            return Err(Error::HeadersWithoutUrl);
        }
        Ok(self)
    }

    /// Whether the app is the one that an embedded service keeps for this checkout.
    pub(crate) fn is_repository_app(&self, client: &Client) -> bool {
        self.url.is_some() && self.app.is_none() && client.is_embedded()
    }

    /// Whether a database, if one is named, is all that there is to make data with.
    fn has_no_endpoint(&self, client: &Client) -> bool {
        self.url.is_none()
            && self.deployment.is_none()
            && self.app.is_none()
            && client.is_embedded()
    }

    /// Points the target at the built-in endpoint for the database, if that is what it means. Gives
    /// the database if so.
    pub async fn use_built_in(
        &mut self,
        client: &Client,
        project: &Project,
    ) -> Result<Option<Database>> {
        let Some(deadlines) = client
            .deadlines
            .as_ref()
            .filter(|_| self.has_no_endpoint(client))
        else {
            return Ok(None);
        };
        let Some(named) = AppDatabase::named(self.database.as_deref(), project)? else {
            return Ok(None);
        };
        let described = json::text(&named);
        let database = deadlines.endpoints.database(&described).await?;
        let at = EndpointAt {
            url: database.place().to_owned(),
            secret: None,
            headers: HeaderFields::new(),
            database: Some(described.into()),
        };
        let app = repository_app_name()?;
        let call = client.put(&[&"apps", &app, &"previews"]).json(&at);
        self.deployment = Some(call.value::<Deployment>().await?.name);
        self.app = Some(app);
        Ok(Some(database))
    }

    /// The app's name. The checkout's own app is added the first time, which needs the secret.
    pub async fn app(
        &mut self,
        client: &Client,
        ask: AskForSecret,
        patience: Duration,
    ) -> Result<String> {
        let url = self.url.clone().filter(|_| self.is_repository_app(client));
        let Some(url) = url else {
            return choose_app(client, self.app.as_deref(), patience).await;
        };
        let name = repository_app_name()?;
        if !app_exists(client, &name).await? {
            let secret = match &self.secret {
                Some(secret) => secret.clone(),
                None => ask()?,
            };
            self.secret = Some(secret.clone());
            let new_app = NewApp {
                name: name.clone(),
                url,
                secret,
                headers: self.headers.clone(),
                max_concurrent: None,
                max_live: None,
            };
            add_app(client, &new_app).await?;
        }
        Ok(name)
    }

    /// The name of the deployment in `app`. One is added for a new URL, if its endpoint answers.
    pub async fn deployment(self, client: &Client, app: &str) -> Result<String> {
        let Some(url) = self.url else {
            return Ok(self.deployment.unwrap_or(DEFAULT.to_owned()));
        };
        let at = EndpointAt {
            url,
            secret: self.secret,
            headers: self.headers,
            database: None,
        };
        let call = client.put(&[&"apps", &app, &"previews"]).json(&at);
        Ok(call.value::<Deployment>().await?.name)
    }

    /// The same, but no deployment is added and no endpoint is called.
    pub async fn stored_deployment(self, client: &Client, app: &str) -> Result<String> {
        let Some(url) = self.url else {
            return Ok(self.deployment.unwrap_or(DEFAULT.to_owned()));
        };
        let url = shown(&parse_url(&url)?);
        let all: Vec<Deployment> = client.get(&[&"apps", &app, &"deployments"]).value().await?;
        let mut names = Vec::new();
        for deployment in all {
            if deployment.url == url && !deployment.closed {
                names.push(deployment.name);
            }
        }
        match names.len() {
            1 => Ok(names.remove(0)),
            _ => Err(Error::NoOneDeployment { url, names }),
        }
    }
}
