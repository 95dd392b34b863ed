//! Uploads, and the scenarios that they make.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use setpiece_core::recipe::Changes;
use setpiece_core::store::catalog::DEFAULT;
use setpiece_core::store::entity::scenario;
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::access::Session;
use crate::extract::{Body, Path, Query, RawBody};
use crate::problem::Result;
use crate::provision::parse_recipes;
use crate::view::Time;

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct InSnapshot {
    /// By default, the active one.
    pub snapshot: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Upload {
    pub ok: bool,
    pub scenario_count: usize,
    pub scenarios: Vec<UploadedScenario>,
    pub snapshot: String,
    pub fingerprint: String,
    /// The scenarios that the file no longer names.
    pub disabled: Vec<String>,
    #[serde(flatten)]
    pub changes: Changes,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UploadedScenario {
    pub id: Uuid,
    pub name: String,
    pub recipe_version_id: Uuid,
}

/// Upload a recipe file
#[utoipa::path(post, path = "/v1/apps/{app}/recipes", tag = "recipes", params(("app" = String, Path), InSnapshot), request_body = Value,
    responses((status = 200, description = "What was stored", body = Upload)))]
pub async fn upload_recipes(
    session: Session,
    Path(app): Path<String>,
    Query(to): Query<InSnapshot>,
    RawBody(file): RawBody,
) -> Result<Json<Upload>> {
    let app = session.app(&app).await?;
    let file = parse_recipes(file).await?;
    let mut warnings: Vec<_> = file.warnings.iter().map(ToString::to_string).collect();
    // Only a warning, since recipes are often pushed before the code that they need is deployed.
    if let Ok(deployment) = app.deployment(DEFAULT) {
        warnings.extend(
            deployment
                .schema(&session.store().vault)?
                .warnings(&file.structure()),
        );
    }
    let uploaded = session
        .store()
        .upload(app.row.id, to.snapshot.as_deref(), &file)
        .await?;
    let scenario = |row: scenario::Model| UploadedScenario {
        id: row.id,
        name: row.name,
        recipe_version_id: row.recipe_id,
    };
    Ok(Json(Upload {
        ok: true,
        scenario_count: uploaded.scenarios.len(),
        scenarios: uploaded.scenarios.into_iter().map(scenario).collect(),
        snapshot: uploaded.snapshot,
        fingerprint: uploaded.fingerprint,
        disabled: uploaded.disabled,
        changes: uploaded.changes,
        warnings,
    }))
}

/// The paths at which planners upload. In each, the setup's id is the app's name.
pub const PLANNER_UPLOADS: [&str; 2] = [
    "/setups/{app}/scenario-recipe-versions",
    "/v1/setup/setups/{app}/scenario-recipe-versions",
];

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewSetup {
    /// The app's name.
    pub application_id: String,
}

#[derive(Serialize, ToSchema)]
pub struct Setup {
    pub id: String,
}

/// Get the id that a planner uploads to
#[utoipa::path(post, path = "/v1/setup/setups", tag = "recipes", request_body = NewSetup, responses((status = 201, description = "The setup", body = Setup)))]
pub async fn create_setup(
    session: Session,
    Body(new): Body<NewSetup>,
) -> Result<(StatusCode, Json<Setup>)> {
    Ok((
        StatusCode::CREATED,
        Json(Setup {
            id: session.app(&new.application_id).await?.row.name.clone(),
        }),
    ))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Scenario {
    pub id: Uuid,
    pub name: String,
    pub description: String,
    pub snapshot: String,
    /// The last upload to the snapshot no longer named it.
    pub disabled: bool,
    pub recipe_version_id: Uuid,
    /// When this version was first stored.
    pub uploaded_at: Time,
    pub records: usize,
    pub models: Vec<String>,
}

/// List a snapshot's scenarios
#[utoipa::path(get, path = "/v1/apps/{app}/scenarios", tag = "recipes", params(("app" = String, Path), InSnapshot),
    responses((status = 200, description = "By name", body = Vec<Scenario>)))]
pub async fn list_scenarios(
    session: Session,
    Path(app): Path<String>,
    Query(of): Query<InSnapshot>,
) -> Result<Json<Vec<Scenario>>> {
    let store = session.store();
    let rows = store
        .scenarios(&*session.app(&app).await?, of.snapshot.as_deref())
        .await?;
    let dates: std::collections::HashMap<_, _> = store
        .recipe_dates(rows.iter().map(|row| row.recipe_id).collect())
        .await?
        .into_iter()
        .collect();
    let mut scenarios = Vec::new();
    for row in rows {
        let recipe = store.recipe(row.recipe_id).await?;
        scenarios.push(Scenario {
            id: row.id,
            name: row.name,
            description: recipe.description.clone(),
            snapshot: row.snapshot,
            disabled: row.disabled,
            recipe_version_id: row.recipe_id,
            uploaded_at: dates
                .get(&row.recipe_id)
                .copied()
                .unwrap_or_default()
                .into(),
            records: recipe.records,
            models: recipe.structure.models.keys().cloned().collect(),
        });
    }
    Ok(Json(scenarios))
}
