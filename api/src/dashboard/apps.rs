//! The list of apps, and one app's deployments, scenarios and snapshots.

use std::collections::HashMap;

use askama::Template;
use axum::Extension;
use setpiece_core::queue::Tally;
use uuid::Uuid;

use super::form::Filled;
use super::format;
use super::page::{Page, Section};
use crate::access::Session;
use crate::extract::{Path, Query};
use crate::problem::Result;
use crate::routes::apps::{self, App};
use crate::routes::deployments::{self, Deployment};
use crate::routes::pools::{self, Pool};
use crate::routes::recipes::{self, InSnapshot, Scenario};
use crate::routes::snapshots::{self, Base, Diff, Snapshot};

/// An app that labels each commit has thousands.
const SNAPSHOTS: usize = 30;

#[derive(Template)]
#[template(path = "apps.html")]
struct List {
    apps: Vec<(App, Tally)>,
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
    let mut tallies = HashMap::<Uuid, Tally>::new();
    for lane in session.store().lanes(session.scope()).await? {
        tallies
            .entry(lane.app_id)
            .or_default()
            .merge(&Tally::of(&lane)?);
    }
    let rows = session
        .store()
        .apps()
        .await?
        .into_iter()
        .filter(|row| session.may_see(row.id));
    let apps = rows
        .map(|row| (App::from(&row), tallies.remove(&row.id).unwrap_or_default()))
        .collect();
    Page::new(
        Section::Apps,
        "Apps",
        &List {
            apps,
            is_admin: session.scope().is_none(),
        },
    )
}

pub async fn show(
    Extension(session): Extension<Session>,
    Path(name): Path<String>,
    Filled(of): Filled<InSnapshot>,
) -> Result<Page> {
    let path = || Path(name.clone());
    let app = apps::shown(&session, &name).await?.0;
    let shown_snapshot = of
        .snapshot
        .clone()
        .unwrap_or_else(|| app.active_snapshot.clone());
    let diff = if shown_snapshot == app.active_snapshot {
        None
    } else {
        let target = Path((name.clone(), shown_snapshot.clone()));
        Some(
            snapshots::diff_snapshots(session.clone(), target, Query(Base { from: None }))
                .await?
                .0,
        )
    };
    let details = Details {
        app,
        shown_snapshot,
        diff,
        scenarios: recipes::list_scenarios(session.clone(), path(), Query(of))
            .await?
            .0,
        deployments: deployments::list_deployments(session.clone(), path())
            .await?
            .0,
        snapshots: snapshots::list_snapshots(session.clone(), path()).await?.0,
        pools: pools::list_pools(session.clone(), path()).await?.0,
    };
    Page::new(Section::Apps, &name, &details)
}
