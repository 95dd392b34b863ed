//! The list of apps, and one app's deployments, scenarios and snapshots.

use askama::Template;
use axum::Extension;
use setpiece_queue::use_cases::Session;
use setpiece_queue::use_cases::apps::{self, App};
use setpiece_queue::use_cases::deployments::{self, Deployment};
use setpiece_queue::use_cases::pools::{self, Pool};
use setpiece_queue::use_cases::recipes::{self, Scenario};
use setpiece_queue::use_cases::snapshots::{self, Diff, Snapshot};
use setpiece_store::queue::LaneCounters;

use super::form::Filled;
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
    app: App,
    shown_snapshot: String,
    /// From the active snapshot, if another is shown.
    diff: Option<Diff>,
    scenarios: Vec<Scenario>,
    deployments: Vec<Deployment>,
    snapshots: Vec<Snapshot>,
    pools: Vec<Pool>,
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
        app,
        diff,
        scenarios: recipes::list_scenarios(&session, &name, Some(&shown_snapshot)).await?,
        shown_snapshot,
        deployments: deployments::list(&session, &name).await?,
        snapshots: snapshots::list(&session, &name).await?,
        pools: pools::list(&session, &name).await?,
    };
    Page::new(Section::Apps, &name, &details)
}
