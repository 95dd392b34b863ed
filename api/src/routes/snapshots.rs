//! Snapshots: labels that each point at one upload of recipes.

use axum::Json;
use serde::{Deserialize, Serialize};
use setpiece_core::Error;
use setpiece_core::recipe::Changes;
use utoipa::{IntoParams, ToSchema};

use super::apps::{self, App};
use crate::access::Session;
use crate::extract::{Path, Query};
use crate::problem::Result;
use crate::view::Time;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub id: String,
    pub active: bool,
    pub pending: bool,
    pub fingerprint: String,
    pub updated_at: Time,
    /// What the last upload that changed its structure did.
    #[serde(flatten)]
    pub changes: Changes,
}

/// List an app's snapshots
#[utoipa::path(get, path = "/v1/apps/{app}/snapshots", tag = "recipes", params(("app" = String, Path)),
    responses((status = 200, description = "Newest first", body = Vec<Snapshot>)))]
pub async fn list_snapshots(
    session: Session,
    Path(app): Path<String>,
) -> Result<Json<Vec<Snapshot>>> {
    let app = session.app(&app).await?;
    let mut snapshots = Vec::new();
    for row in session.store().snapshots(app.row.id).await? {
        snapshots.push(Snapshot {
            active: row.label == app.row.active_snapshot,
            pending: Some(&row.label) == app.row.pending_snapshot.as_ref(),
            id: row.label,
            fingerprint: row.fingerprint,
            updated_at: row.updated_at.into(),
            changes: serde_json::from_str(&row.changes).map_err(Error::from)?,
        });
    }
    Ok(Json(snapshots))
}

/// Make a snapshot the pending one. A new one starts as a copy of the active one
#[utoipa::path(post, path = "/v1/apps/{app}/snapshots/{id}/begin", tag = "recipes", params(("app" = String, Path), ("id" = String, Path)),
    responses((status = 200, description = "The app", body = App)))]
pub async fn begin_snapshot(
    session: Session,
    Path((app, id)): Path<(String, String)>,
) -> Result<Json<App>> {
    session
        .store()
        .begin_snapshot(session.app(&app).await?.row.id, &id)
        .await?;
    apps::shown(&session, &app).await
}

/// Make a snapshot the active one
#[utoipa::path(post, path = "/v1/apps/{app}/snapshots/{id}/activate", tag = "recipes", params(("app" = String, Path), ("id" = String, Path)),
    responses((status = 200, description = "The app", body = App)))]
pub async fn activate_snapshot(
    session: Session,
    Path((app, id)): Path<(String, String)>,
) -> Result<Json<App>> {
    session
        .store()
        .activate_snapshot(session.app(&app).await?.row.id, &id)
        .await?;
    apps::shown(&session, &app).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Base {
    /// By default, the active snapshot.
    pub from: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    pub from: String,
    pub to: String,
    pub added_scenarios: Vec<String>,
    pub changed_scenarios: Vec<String>,
    pub removed_scenarios: Vec<String>,
    #[serde(flatten)]
    pub changes: Changes,
}

/// Compare a snapshot with another
#[utoipa::path(get, path = "/v1/apps/{app}/snapshots/{id}/diff", tag = "recipes", params(("app" = String, Path), ("id" = String, Path), Base),
    responses((status = 200, description = "What changes on the way to this snapshot", body = Diff)))]
pub async fn diff_snapshots(
    session: Session,
    Path((app, to)): Path<(String, String)>,
    Query(base): Query<Base>,
) -> Result<Json<Diff>> {
    let (app, store) = (session.app(&app).await?, session.store());
    let from = base.from.unwrap_or_else(|| app.row.active_snapshot.clone());
    let mut sides = Vec::new();
    for label in [&from, &to] {
        let scenarios = store
            .scenarios(&app, Some(label))
            .await?
            .into_iter()
            .filter(|scenario| !scenario.disabled);
        let versions: std::collections::BTreeMap<_, _> = scenarios
            .map(|scenario| (scenario.name, scenario.recipe_id))
            .collect();
        sides.push((
            store.snapshot(app.row.id, label).await?.structure()?,
            versions,
        ));
    }
    let (old, new) = (&sides[0].1, &sides[1].1);
    Ok(Json(Diff {
        added_scenarios: new
            .keys()
            .filter(|name| !old.contains_key(*name))
            .cloned()
            .collect(),
        changed_scenarios: new
            .keys()
            .filter(|name| old.get(*name).is_some_and(|version| *version != new[*name]))
            .cloned()
            .collect(),
        removed_scenarios: old
            .keys()
            .filter(|name| !new.contains_key(*name))
            .cloned()
            .collect(),
        changes: sides[0].0.changes_to(&sides[1].0),
        from,
        to,
    }))
}
