//! An app's deployments, pools and secret, and removing it.

use std::time::Duration;

use askama::Template;
use axum::Extension;
use axum::response::Redirect;
use serde::Deserialize;
use setpiece_core::vault::Secret;
use setpiece_queue::use_cases::Session;
use setpiece_queue::use_cases::apps::{self, NewSecret};
use setpiece_queue::use_cases::deployments::{self, Deployment, DeploymentSettings};
use setpiece_queue::use_cases::pools::{self, Pool, PoolSettings};
use setpiece_queue::use_cases::recipes::{self, Scenario};
use setpiece_queue::{Goal, Wait};

use super::advice::promptly;
use super::form::Form;
use super::format;
use super::onboarding::headers_in;
use super::page::{Page, Section};
use crate::extract::Path;
use crate::problem::Result;

/// After this long, the page shows the deployment as being removed.
const REMOVAL_WAIT: Wait = Wait {
    goal: Goal::Settled,
    limit: Duration::from_secs(3),
};
/// An app may have a thousand previews.
const DEPLOYMENTS: usize = 50;

#[derive(Template)]
#[template(path = "settings.html")]
struct Settings {
    app: String,
    is_admin: bool,
    deployments: Vec<Deployment>,
    scenarios: Vec<Scenario>,
    pools: Vec<Pool>,
}

#[derive(Deserialize)]
pub struct DeploymentForm {
    name: String,
    url: String,
    #[serde(default)]
    headers: String,
    #[serde(default)]
    keep_headers: bool,
    max_concurrent: Option<i32>,
}

#[derive(Deserialize)]
pub struct PoolForm {
    scenario: String,
    deployment: Option<String>,
    size: i32,
    minutes: Option<u32>,
}

#[derive(Deserialize)]
pub struct SecretForm {
    secret: Secret,
}

pub async fn show(Extension(session): Extension<Session>, Path(app): Path<String>) -> Result<Page> {
    let mut settings = Settings {
        is_admin: session.is_admin(),
        deployments: deployments::list(&session, &app).await?,
        scenarios: recipes::list_scenarios(&session, &app, None).await?,
        pools: pools::list(&session, &app).await?,
        app,
    };
    settings
        .deployments
        .sort_by_key(|deployment| deployment.preview);
    settings.scenarios.retain(|scenario| !scenario.disabled);
    Page::new(
        Section::Apps,
        &format!("Settings of {}", settings.app),
        &settings,
    )
}

pub async fn set_deployment(
    Extension(session): Extension<Session>,
    Path(app): Path<String>,
    Form(given): Form<DeploymentForm>,
) -> Result<Redirect> {
    let admin = session.admin()?;
    let mut settings = DeploymentSettings {
        name: given.name.trim().to_owned(),
        url: given.url.trim().to_owned(),
        headers: headers_in(&given.headers)?,
        max_concurrent: given.max_concurrent,
    };
    deployments::fill_in_hidden(&admin, &app, &mut settings, given.keep_headers).await?;
    promptly(deployments::add(&admin, &app, settings)).await?;
    Ok(to_settings(&app))
}

pub async fn remove_deployment(
    Extension(session): Extension<Session>,
    Path((app, name)): Path<(String, String)>,
) -> Result<Redirect> {
    deployments::remove(&session.admin()?, &app, &name, REMOVAL_WAIT).await?;
    Ok(to_settings(&app))
}

pub async fn reset_deployment(
    Extension(session): Extension<Session>,
    Path((app, name)): Path<(String, String)>,
) -> Result<Redirect> {
    deployments::reset(&session.admin()?, &app, &name).await?;
    Ok(to_settings(&app))
}

pub async fn set_pool(
    Extension(session): Extension<Session>,
    Path(app): Path<String>,
    Form(given): Form<PoolForm>,
) -> Result<Redirect> {
    let wanted = PoolSettings {
        size: given.size,
        deployment: given.deployment,
        max_age_seconds: given.minutes.map(|minutes| minutes.saturating_mul(60)),
    };
    pools::set(&session.admin()?, &app, &given.scenario, wanted).await?;
    Ok(to_settings(&app))
}

pub async fn rotate_secret(
    Extension(session): Extension<Session>,
    Path(app): Path<String>,
    Form(SecretForm { secret }): Form<SecretForm>,
) -> Result<Redirect> {
    apps::rotate_secret(&session.admin()?, &app, NewSecret { secret }).await?;
    Ok(to_settings(&app))
}

pub async fn remove_app(
    Extension(session): Extension<Session>,
    Path(app): Path<String>,
) -> Result<Redirect> {
    apps::remove(&session.admin()?, &app).await?;
    Ok(Redirect::to("/ui/apps"))
}

fn to_settings(app: &str) -> Redirect {
    Redirect::to(&format!("/ui/apps/{app}/settings"))
}
