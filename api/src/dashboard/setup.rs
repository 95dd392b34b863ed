//! From an app's models, through its recipes, to a passing dry run.

use askama::Template;
use axum::Extension;
use axum::response::Redirect;
use serde::{Deserialize, Serialize};
use setpiece_core::sdk::Schema;
use setpiece_core::{InstanceId, limits};
use setpiece_queue::use_cases::apps::{self, App};
use setpiece_queue::use_cases::deployments::{self, Deployment};
use setpiece_queue::use_cases::provision::InstanceRequest;
use setpiece_queue::use_cases::recipes::{self, Scenario, Upload};
use setpiece_queue::use_cases::view::Instance;
use setpiece_queue::use_cases::{Session, dry_runs};
use setpiece_store::DEFAULT;

use super::advice::promptly;
use super::apps::usual_deployment;
use super::form::{Filled, Form};
use super::format;
use super::page::{Page, Section};
use crate::extract::{Path, RawBody};
use crate::problem::Result;

/// What the page shows. Each of its forms sends the parts that it has a say in.
#[derive(Serialize, Deserialize)]
pub struct Choice {
    snapshot: Option<String>,
    deployment: Option<String>,
    scenario: Option<String>,
    dry_run: Option<InstanceId>,
}

#[derive(Template)]
#[template(path = "setup.html")]
struct Setup {
    app: String,
    info: App,
    /// The address that shows this page again, without repeating what led to it.
    address: String,
    can_change: bool,
    snapshot: String,
    deployment: String,
    scenario: String,
    deployments: Vec<Deployment>,
    schema: Option<Schema>,
    scenarios: Vec<Scenario>,
    upload: Option<Upload>,
    dry_run: Option<(Instance, Vec<String>)>,
}

impl Setup {
    fn is_shown(&self, snapshot: &str) -> bool {
        self.snapshot == snapshot
    }

    /// The snapshots that the form offers to upload to, each with what it is.
    fn snapshots(&self) -> Vec<(&str, &'static str)> {
        let mut snapshots = vec![(self.info.active_snapshot.as_str(), " (active)")];
        if let Some(pending) = &self.info.pending_snapshot {
            snapshots.push((pending, " (pending)"));
        }
        if snapshots.iter().all(|(id, _)| *id != self.snapshot) {
            snapshots.push((&self.snapshot, ""));
        }
        snapshots
    }
}

impl Choice {
    fn address(&self, app: &str) -> String {
        let query = serde_urlencoded::to_string(self).unwrap_or_default();
        format!("/ui/apps/{app}/setup?{query}")
    }
}

pub async fn show(
    Extension(session): Extension<Session>,
    Path(app): Path<String>,
    Filled(choice): Filled<Choice>,
) -> Result<Page> {
    page(&session, app, choice, None).await
}

pub async fn discover(
    Extension(session): Extension<Session>,
    Path(app): Path<String>,
    Form(choice): Form<Choice>,
) -> Result<Redirect> {
    let deployment = choice.deployment.as_deref().unwrap_or(DEFAULT);
    promptly(deployments::discover(&session, &app, deployment)).await?;
    Ok(Redirect::to(&choice.address(&app)))
}

/// The body is the file's own bytes, so it is judged exactly as `setpiece recipes check` judges it.
pub async fn upload(
    Extension(session): Extension<Session>,
    Path(app): Path<String>,
    Filled(choice): Filled<Choice>,
    RawBody(file): RawBody,
) -> Result<Page> {
    let upload = recipes::upload(&session, &app, choice.snapshot.as_deref(), file).await?;
    page(&session, app, choice, Some(upload)).await
}

pub async fn dry_run(
    Extension(session): Extension<Session>,
    Path(app): Path<String>,
    Form(mut choice): Form<Choice>,
) -> Result<Redirect> {
    let asked = InstanceRequest {
        scenario: choice.scenario.clone().unwrap_or_default(),
        deployment: choice.deployment.clone(),
        snapshot: choice.snapshot.clone(),
        ..InstanceRequest::default()
    };
    choice.dry_run = Some(dry_runs::start(&session, &app, asked).await?);
    Ok(Redirect::to(&choice.address(&app)))
}

async fn page(
    session: &Session,
    app: String,
    choice: Choice,
    upload: Option<Upload>,
) -> Result<Page> {
    let info = apps::get(session, &app).await?;
    let address = choice.address(&app);
    let mut deployments = deployments::list(session, &app).await?;
    deployments.retain(|deployment| !deployment.closed);
    let usual = usual_deployment(&deployments).map(|it| it.name.clone());
    let deployment = choice.deployment.or(usual).unwrap_or_default();
    let snapshot = choice
        .snapshot
        .unwrap_or_else(|| info.active_snapshot.clone());
    let mut scenarios = recipes::list_scenarios(session, &app, Some(&snapshot)).await?;
    scenarios.retain(|scenario| !scenario.disabled);
    let mut dry_run = None;
    if let Some(id) = choice.dry_run {
        dry_run = Some(dry_runs::with_warnings(session, id).await?);
    }
    let setup = Setup {
        schema: deployments::known_models(session, &app, &deployment).await?,
        can_change: !session.is_read_only(),
        scenario: choice.scenario.unwrap_or_default(),
        app,
        info,
        address,
        snapshot,
        deployment,
        deployments,
        scenarios,
        upload,
        dry_run,
    };
    Page::new(Section::Apps, &format!("Set up {}", setup.app), &setup)
}
