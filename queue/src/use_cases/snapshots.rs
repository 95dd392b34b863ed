//! Snapshots: labels that each point at one upload of recipes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use setpiece_core::recipe::Changes;
use setpiece_core::{RecipeId, Result};
use utoipa::ToSchema;

use super::apps::{self, App};
use super::audit;
use super::session::Session;
use super::view::Time;

/// A label, such as a commit, that points at one upload of recipes.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    /// The label.
    pub id: String,
    /// Requests use it unless they name another.
    pub active: bool,
    /// It is being prepared to replace the active one.
    pub pending: bool,
    /// A digest of the models, fields and references that its recipes use.
    pub fingerprint: String,
    /// When it was last uploaded to.
    pub updated_at: Time,
    /// What the last upload that changed its structure did.
    #[serde(flatten)]
    pub changes: Changes,
}

/// What changes on the way from one snapshot to another.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    /// The first snapshot.
    pub from: String,
    /// The second snapshot.
    pub to: String,
    /// The scenarios that only the second has.
    pub added_scenarios: Vec<String>,
    /// The scenarios whose recipes differ.
    pub changed_scenarios: Vec<String>,
    /// The scenarios that only the first has.
    pub removed_scenarios: Vec<String>,
    /// How the models, fields and references differ.
    #[serde(flatten)]
    pub changes: Changes,
}

/// An app's snapshots, newest first.
pub async fn list(session: &Session, app: &str) -> Result<Vec<Snapshot>> {
    let app = session.app(app).await?;
    let mut snapshots = Vec::new();
    for stored in session.store().snapshots(app.info.id).await? {
        snapshots.push(Snapshot {
            active: stored.label == app.info.active_snapshot,
            pending: Some(&stored.label) == app.info.pending_snapshot.as_ref(),
            id: stored.label,
            fingerprint: stored.fingerprint,
            updated_at: stored.updated_at.into(),
            changes: stored.changes,
        });
    }
    Ok(snapshots)
}

/// Makes a snapshot the pending one. A new one starts as a copy of the active one.
pub async fn begin(session: &Session, app_name: &str, id: &str) -> Result<App> {
    let app = session.app(app_name).await?;
    session.store().begin_snapshot(app.info.id, id).await?;
    audit::record(session, "snapshot.begin", Some(app_name), id).await;
    apps::get(session, app_name).await
}

/// Makes a snapshot the active one.
pub async fn activate(session: &Session, app_name: &str, id: &str) -> Result<App> {
    let app = session.app(app_name).await?;
    session.caller().rights.check_uploads_to_active()?;
    session.store().activate_snapshot(app.info.id, id).await?;
    let detail = format!("{id}, in place of {}", app.info.active_snapshot);
    audit::record(session, "snapshot.activate", Some(app_name), &detail).await;
    apps::get(session, app_name).await
}

/// Compares the snapshot `to` with `from`, or with the active one.
pub async fn diff(session: &Session, app: &str, from: Option<&str>, to: &str) -> Result<Diff> {
    let app = session.app(app).await?;
    let from = from.unwrap_or(&app.info.active_snapshot);
    let old_structure = session.store().snapshot(app.info.id, from).await?.structure;
    let new_structure = session.store().snapshot(app.info.id, to).await?.structure;
    let mut old_versions = versions_in(session, &app, from).await?;
    let mut added_scenarios = Vec::new();
    let mut changed_scenarios = Vec::new();
    for (name, version) in versions_in(session, &app, to).await? {
        match old_versions.remove(&name) {
            None => added_scenarios.push(name),
            Some(old) if old != version => changed_scenarios.push(name),
            Some(_) => {}
        }
    }
    Ok(Diff {
        from: from.to_owned(),
        to: to.to_owned(),
        added_scenarios,
        changed_scenarios,
        removed_scenarios: old_versions.into_keys().collect(),
        changes: old_structure.changes_to(&new_structure),
    })
}

async fn versions_in(
    session: &Session,
    app: &setpiece_store::App,
    snapshot: &str,
) -> Result<BTreeMap<String, RecipeId>> {
    let mut versions = BTreeMap::new();
    for scenario in session.store().scenarios(app, Some(snapshot)).await? {
        if !scenario.disabled {
            versions.insert(scenario.name, scenario.recipe_id);
        }
    }
    Ok(versions)
}
