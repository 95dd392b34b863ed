//! Logging in as one of an instance's records.

use chrono::Utc;
use serde_json::value::RawValue;
use setpiece_checks::http::Actor;
use setpiece_checks::input::read_source;
use setpiece_checks::value::parse_lenient;
use setpiece_contracts::{Contract, RunWith};
use setpiece_core::sdk::Login;
use setpiece_queue::use_cases::view::Instance;
use url::Url;

use super::values::token_values;
use crate::api::{Client, RESTART_PATIENCE};
use crate::error::{Error, Result};
use crate::instance::parse_part;
use crate::project::Project;

/// How a project's records are logged in.
#[derive(Default)]
pub struct Logins {
    base_url: Option<Url>,
    contract: Option<Contract>,
}

impl Logins {
    /// Reads the project's login contract, if it has one. `base_url` wins over the files.
    pub fn of(project: &Project, mut base_url: Option<Url>) -> Result<Self> {
        let mut contract = None;
        if let Some(path) = project.login()? {
            let read = setpiece_contracts::check(&read_source(&path)?, RunWith::Login)?;
            base_url = base_url.or(read.base_url.clone());
            contract = Some(read);
        }
        if base_url.is_none() {
            base_url = project.base_url()?;
        }
        Ok(Self { base_url, contract })
    }

    /// Where tests reach the app: as the project says, or else at the origin of its endpoint.
    pub fn base_url(&self, instance: &Instance) -> Option<Url> {
        let of_endpoint = || instance.origin.as_ref()?.parse().ok();
        self.base_url.clone().or_else(of_endpoint)
    }

    /// The login of the record with this alias. With none, it is that of the recipe's `login`, or
    /// else the `auth` that the endpoint returned.
    pub async fn log_in(
        &self,
        client: &Client,
        instance: &Instance,
        alias: Option<&str>,
    ) -> Result<Login> {
        let alias = alias.or(instance
            .login
            .as_deref()
            .filter(|_| instance.refs.is_some()));
        let Some(alias) = alias else {
            return Ok(self.of_auth(instance));
        };
        let record: Box<RawValue> = client
            .get(&[&"instances", &instance.id, &"records", &alias])
            .retry_for(RESTART_PATIENCE)
            .value()
            .await?;
        let cannot = |cause: String| Error::NoLogin {
            alias: alias.to_owned(),
            cause,
        };
        let Some(contract) = &self.contract else {
            let login = self.of_auth(instance);
            if login.is_empty() || !is_first_user(instance, &record) {
                return Err(cannot(
                    "that takes a contract; name one as `login` in setpiece.yaml".into(),
                ));
            }
            return Ok(login);
        };
        let Some(base_url) = self.base_url(instance) else {
            return Err(cannot(
                "set `baseUrl` in setpiece.yaml to where the app runs".into(),
            ));
        };
        let mut values = token_values(instance);
        values.set("user", parse_lenient(record.get()).unwrap_or_default());
        let stranger = Actor {
            values,
            ..Actor::default()
        };
        let logging_in = contract.log_in(&base_url, stranger);
        let auth = logging_in
            .await
            .map_err(|check| cannot(format!("\n{check}")))?;
        Ok(Login::from_auth(&auth, &base_url, Utc::now().timestamp()))
    }

    fn of_auth(&self, instance: &Instance) -> Login {
        let Some(base_url) = self.base_url(instance) else {
            return Login::default();
        };
        let issued_at = instance.up_at.unwrap_or(instance.requested_at).0;
        Login::from_auth(
            &parse_part(&instance.auth),
            &base_url,
            issued_at.timestamp(),
        )
    }
}

/// The SDKs ask the app for the login of the first row of a model named `User` or `Users`.
fn is_first_user(instance: &Instance, record: &RawValue) -> bool {
    let record = setpiece_common::json::lenient(record.get()).unwrap_or_default();
    let refs = parse_part(&instance.refs);
    for (model, rows) in refs.as_object().into_iter().flatten() {
        if ["user", "users"].contains(&model.to_lowercase().as_str())
            && let Some(first) = rows[0].as_object()
        {
            return first.iter().all(|(field, value)| record[field] == *value);
        }
    }
    false
}
