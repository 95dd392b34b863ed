//! The list of apps, and one app's breakers, scenarios and snapshots.

use askama::Template;
use axum::Extension;
use axum::response::Redirect;
use setpiece_queue::use_cases::Session;
use setpiece_queue::use_cases::apps::{self, App};
use setpiece_queue::use_cases::breakers::{self, Breaker, BreakerFilter};
use setpiece_queue::use_cases::deployments::Deployment;
use setpiece_queue::use_cases::recipes::{self, Scenario};
use setpiece_queue::use_cases::snapshots::{self, Diff, Snapshot};
use setpiece_store::DEFAULT;
use setpiece_store::queue::LaneCounters;

use super::form::{Filled, Form};
use super::format;
use super::page::{Page, Section};
use crate::extract::{InSnapshot, Path};
use crate::problem::Result;

/// An app that labels each commit has thousands.
const SNAPSHOTS: usize = 30;

#[derive(Template)]
#[template(path = "apps.html")]
struct List {
    apps: Vec<(App, LaneCounters)>,
    is_admin: bool,
}

#[derive(Template)]
#[template(path = "app.html")]
struct Details {
    app: String,
    is_admin: bool,
    shown_snapshot: String,
    /// From the active snapshot, if another is shown.
    diff: Option<Diff>,
    scenarios: Vec<Scenario>,
    breakers: Vec<Breaker>,
    snapshots: Vec<Snapshot>,
}

pub async fn list(Extension(session): Extension<Session>) -> Result<Page> {
    let apps = apps::list_with_counters(&session).await?;
    Page::new(
        Section::Apps,
        "Apps",
        &List {
            apps,
            is_admin: session.is_admin(),
        },
    )
}

pub async fn show(
    Extension(session): Extension<Session>,
    Path(name): Path<String>,
    Filled(of): Filled<InSnapshot>,
) -> Result<Page> {
    let app = apps::get(&session, &name).await?;
    let shown_snapshot = of.snapshot.unwrap_or_else(|| app.active_snapshot.clone());
    let mut diff = None;
    if shown_snapshot != app.active_snapshot {
        diff = Some(snapshots::diff(&session, &name, None, &shown_snapshot).await?);
    }
    let details = Details {
        app: app.name,
        is_admin: session.is_admin(),
        diff,
        scenarios: recipes::list_scenarios(&session, &name, Some(&shown_snapshot)).await?,
        shown_snapshot,
        breakers: breakers::list(&session, &name).await?,
        snapshots: snapshots::list(&session, &name).await?,
    };
    Page::new(Section::Apps, &name, &details)
}

pub async fn reset_breakers(
    Extension(session): Extension<Session>,
    Path(app): Path<String>,
    Form(which): Form<BreakerFilter>,
) -> Result<Redirect> {
    breakers::reset(&session.admin()?, &app, &which).await?;
    Ok(Redirect::to(&format!("/ui/apps/{app}")))
}

/// The deployment `default`, or else the oldest that is open, with previews last.
pub fn usual_deployment(deployments: &[Deployment]) -> Option<&Deployment> {
    let open = deployments.iter().filter(|deployment| !deployment.closed);
    open.min_by_key(|deployment| (deployment.name != DEFAULT, deployment.preview))
}
