//! Talking to an endpoint on a person's behalf, and finding the deployment for a URL.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use setpiece_core::endpoint::{self, Headers, Target};
use setpiece_core::sdk::{Call, Exchange, Schema};
use setpiece_core::store::NewDeployment;
use setpiece_core::store::calls::CallLog;
use setpiece_core::store::catalog::{App, Deployment};
use setpiece_core::store::tokens::Caller;
use setpiece_core::vault::Secret;
use setpiece_core::{Error, Refusal, clock, ids, limits};
use uuid::Uuid;

use crate::access::Session;
use crate::problem::Result;

/// Custom headers, by name.
pub type HeaderFields = BTreeMap<String, Secret>;

/// From lines such as `Name: value`. A malformed one is not repeated in the error, since it may be a secret.
pub fn parse_headers<'a>(lines: impl IntoIterator<Item = &'a str>) -> Result<HeaderFields> {
    let mut headers = HeaderFields::new();
    for line in lines {
        let (name, value) = line
            .split_once(':')
            .ok_or_else(|| Error::invalid("write each header as `Name: value`, with a colon"))?;
        if headers
            .insert(name.trim().to_ascii_lowercase(), value.trim().into())
            .is_some()
        {
            return Err(
                Error::invalid(format!("the header `{}` is given twice", name.trim())).into(),
            );
        }
    }
    Ok(headers)
}

/// A person who has mistyped a URL should hear of it sooner than a CI run gives up.
#[derive(Clone, Copy)]
pub enum Asker {
    Person = 5,
    Run = 1,
}

pub fn target(url: &str, secret: Secret, headers: HeaderFields) -> Result<Target> {
    Ok(Target {
        url: endpoint::parse_url(url)?,
        secret: endpoint::check_secret(secret)?,
        headers: Headers::new(headers)?,
    })
}

impl Session {
    /// Rides out a cold start.
    pub async fn discover(
        &self,
        target: &Target,
        asker: Asker,
        calls: &mut Vec<Exchange>,
    ) -> Result<Schema> {
        let started = Instant::now();
        loop {
            let call = Call {
                target,
                timeout: self.store().timings.up_timeout,
                traceparent: None,
            };
            match self.api.sdk.discover(call, calls).await {
                Err(failure)
                    if started.elapsed() < clock::duration(failure.patience() / asker as i64) =>
                {
                    tokio::time::sleep(
                        (Duration::from_millis(100) + started.elapsed() / 2)
                            .min(Duration::from_secs(2)),
                    )
                    .await;
                }
                result => return Ok(result.map_err(setpiece_core::Error::from)?),
            }
        }
    }

    pub async fn log_calls(&self, deployment_id: Uuid, calls: &[Exchange]) {
        CallLog::of_exchanges(self.store(), deployment_id, calls)
            .save()
            .await;
    }

    /// Asks a stored deployment, and stores what it answers.
    pub async fn rediscover(&self, deployment: &Deployment) -> Result<Schema> {
        let mut calls = Vec::new();
        let schema = self
            .discover(deployment.endpoint.current(), Asker::Person, &mut calls)
            .await;
        self.log_calls(deployment.row.id, &calls).await;
        self.store()
            .save_schema(deployment, schema.as_ref().map_err(Clone::clone)?)
            .await?;
        schema
    }

    /// Saves nothing unless `discover` works.
    pub async fn save_deployment(
        &self,
        app: &App,
        mut new: NewDeployment,
        asker: Asker,
    ) -> Result<(Arc<App>, Arc<Deployment>)> {
        let mut calls = Vec::new();
        new.schema = self.discover(&new.target, asker, &mut calls).await?;
        let id = self.store().put_deployment(app, new).await?;
        self.log_calls(id, &calls).await;
        let app = self.app(&app.row.name).await?;
        Ok(self.store().place(app.row.id, id, app.row.revision).await?)
    }

    /// Finds or makes the deployment with this URL. Only an admin's secret and headers count, and
    /// never for a URL that a pattern covers.
    pub async fn deployment_at(
        &self,
        app: Arc<App>,
        url: &str,
        secret: Option<&Secret>,
        headers: &HeaderFields,
    ) -> Result<(Arc<App>, Arc<Deployment>)> {
        let url = endpoint::parse_url(url)?;
        let is_admin = self.caller == Caller::Admin;
        let own_target = |secret_now: &Secret, headers_now: &Headers| -> Result<Target> {
            let headers = if headers.is_empty() {
                headers_now.clone()
            } else {
                Headers::new(headers.clone())?
            };
            Ok(Target {
                url: url.clone(),
                secret: endpoint::check_secret(secret.unwrap_or(secret_now).clone())?,
                headers,
            })
        };

        if let Some(found) = app.deployment_at(&url).cloned() {
            let now = found.endpoint.current();
            let target = if is_admin && found.row.pattern_id.is_none() {
                own_target(&now.secret, &now.headers)?
            } else {
                now.clone()
            };
            if target == *now {
                return Ok((app, found));
            }
            let renewed = NewDeployment {
                preview: found.row.preview,
                ..NewDeployment::new(&found.row.name, target, None)
            };
            return self.save_deployment(&app, renewed, Asker::Run).await;
        }

        let pattern = app
            .patterns
            .iter()
            .find(|pattern| pattern.pattern.matches(&url));
        let target = match pattern {
            Some(pattern) => Target {
                url: url.clone(),
                secret: pattern.access.secret.clone(),
                headers: pattern.access.headers.clone(),
            },
            None if is_admin => own_target(&app.secret, &Headers::default())?,
            None => {
                let message = format!(
                    "{} matches no pattern that an admin has allowed for this app; see `setpiece pattern add`",
                    endpoint::shown(&url)
                );
                return Err(Refusal::Forbidden
                    .because("url_not_allowed", message)
                    .into());
            }
        };
        if app.deployments.len() >= limits::PREVIEWS_PER_APP {
            let message = format!(
                "the app has {} deployments, which is the limit; remove some with `setpiece deployment rm`",
                limits::PREVIEWS_PER_APP
            );
            return Err(Refusal::TooMany
                .because("too_many_deployments", message)
                .into());
        }
        let pattern_id = pattern.map(|pattern| pattern.row.id);
        let name = format!(
            "preview-{}",
            &ids::derived_id(pattern_id.unwrap_or(app.row.id), &[url.as_str()])
                .simple()
                .to_string()[20..]
        );
        let new = NewDeployment {
            pattern_id,
            preview: true,
            ..NewDeployment::new(
                &name,
                target,
                pattern.map(|pattern| pattern.row.max_concurrent),
            )
        };
        self.save_deployment(&app, new, Asker::Run).await
    }
}
