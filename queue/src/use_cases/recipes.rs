//! Uploads, and the scenarios that they make.

use serde::{Deserialize, Serialize};
use setpiece_common::text::shortened;
use setpiece_core::recipe::{Changes, RecipeFile};
use setpiece_core::{Error, Result};
use setpiece_store::{App, DEFAULT, Uploaded};
use utoipa::ToSchema;
use uuid::Uuid;

use super::audit;
use super::scenarios::{ChangedScenario, changes_by};
use super::session::Session;
use super::view::Time;

/// What an upload has stored.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Upload {
    /// Always true. Planners expect it.
    pub ok: bool,
    /// How many scenarios the file names.
    pub scenario_count: usize,
    /// Those scenarios.
    pub scenarios: Vec<UploadedScenario>,
    /// The snapshot that they went to.
    pub snapshot: String,
    /// A digest of the models, fields and references that they use.
    pub fingerprint: String,
    /// The scenarios that the file no longer names.
    pub disabled: Vec<String>,
    /// What it did to each scenario that it added, changed or disabled.
    #[serde(default)]
    pub changed_scenarios: Vec<ChangedScenario>,
    /// How the models, fields and references have changed.
    #[serde(flatten)]
    pub changes: Changes,
    /// What is allowed, but probably not meant.
    pub warnings: Vec<String>,
}

/// One scenario of an upload.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UploadedScenario {
    /// Stays the same from one upload to the next.
    pub id: Uuid,
    /// The name that callers use.
    pub name: String,
    /// Changes whenever its recipe does.
    pub recipe_version_id: Uuid,
}

/// A scenario as one snapshot has it.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Scenario {
    /// Stays the same from one upload to the next.
    pub id: Uuid,
    /// The name that callers use.
    pub name: String,
    /// What it is, in the recipe's words.
    pub description: String,
    /// The snapshot's id.
    pub snapshot: String,
    /// The last upload to the snapshot no longer named it.
    pub disabled: bool,
    /// Changes whenever its recipe does.
    pub recipe_version_id: Uuid,
    /// When this version was first stored.
    pub uploaded_at: Time,
    /// How many records it creates.
    pub records: usize,
    /// The models of those records.
    pub models: Vec<String>,
}

/// Replaces the recipes of a snapshot, or of the active one, with those of a file.
pub async fn upload(
    session: &Session,
    app: &str,
    snapshot: Option<&str>,
    file: impl AsRef<[u8]> + Send + 'static,
) -> Result<Upload> {
    let app = session.app(app).await?;
    let file = parse_recipes(file).await?;
    let mut warnings: Vec<_> = file.warnings.iter().map(ToString::to_string).collect();
    // An unknown model is only a warning, since recipes are often pushed before their code is deployed.
    if let Ok(deployment) = app.deployment(DEFAULT) {
        let schema = deployment.schema(&session.store().vault)?;
        let mut seen = foldhash::HashSet::default();
        for warning in file
            .recipes
            .iter()
            .flat_map(|recipe| schema.warnings(recipe))
        {
            if seen.insert(warning.clone()) {
                warnings.push(warning);
            }
        }
    }
    let rights = session.caller().rights;
    let uploaded = session
        .store()
        .upload(app.info.id, snapshot, &file, rights)
        .await?;
    let changed_scenarios = record_upload(session, &app, &uploaded, &file).await;
    let mut scenarios = Vec::new();
    for scenario in uploaded.scenarios {
        scenarios.push(UploadedScenario {
            id: scenario.id,
            name: scenario.name,
            recipe_version_id: scenario.recipe_id.0,
        });
    }
    Ok(Upload {
        ok: true,
        scenario_count: scenarios.len(),
        scenarios,
        snapshot: uploaded.snapshot,
        fingerprint: uploaded.fingerprint,
        disabled: uploaded.disabled,
        changed_scenarios,
        changes: uploaded.changes,
        warnings,
    })
}

/// Adds an upload to the audit log and to its scenarios' histories. It stands even if that fails.
async fn record_upload(
    session: &Session,
    app: &App,
    uploaded: &Uploaded,
    file: &RecipeFile,
) -> Vec<ChangedScenario> {
    let store = session.store();
    let noting = async {
        let changed = changes_by(store, app, uploaded, &file.recipes).await?;
        let by_name = changed
            .iter()
            .map(|it| (it.name.as_str(), it.changes.as_slice()));
        store
            .add_scenario_changes(
                session.caller(),
                app.info.id,
                &uploaded.snapshot,
                by_name.collect(),
            )
            .await?;
        Ok::<_, Error>(changed)
    };
    let changed = noting.await.unwrap_or_else(|error| {
        tracing::warn!(%error, "an upload is missing from its scenarios' histories");
        Vec::new()
    });

    let mut names: Vec<&str> = changed.iter().map(|it| it.name.as_str()).collect();
    names.retain(|name| !uploaded.disabled.iter().any(|disabled| disabled == name));
    let mut detail = format!("to the snapshot {}", uploaded.snapshot);
    for (what, names) in [
        ("disabled", uploaded.disabled.join(", ")),
        ("added or changed", names.join(", ")),
    ] {
        if !names.is_empty() {
            detail.push_str(&format!("; {what}: {}", shortened(&names, 500)));
        }
    }
    audit::record(session, "recipes.upload", Some(&app.info.name), &detail).await;
    changed
}

/// The scenarios of a snapshot, or of the active one, by name.
pub async fn list_scenarios(
    session: &Session,
    app: &str,
    snapshot: Option<&str>,
) -> Result<Vec<Scenario>> {
    let store = session.store();
    let app = session.app(app).await?;
    let stored = store.scenarios(&app, snapshot).await?;
    let recipe_ids: Vec<_> = stored.iter().map(|scenario| scenario.recipe_id).collect();
    let dates = store.recipe_dates(recipe_ids).await?;
    let mut scenarios = Vec::new();
    for scenario in stored {
        let recipe = store.recipe(scenario.recipe_id).await?;
        scenarios.push(Scenario {
            id: scenario.id,
            name: scenario.name,
            description: recipe.description.clone(),
            snapshot: scenario.snapshot,
            disabled: scenario.disabled,
            recipe_version_id: scenario.recipe_id.0,
            uploaded_at: dates
                .get(&scenario.recipe_id)
                .copied()
                .unwrap_or_default()
                .into(),
            records: recipe.records,
            models: recipe.structure.models.keys().cloned().collect(),
        });
    }
    Ok(scenarios)
}

/// Reads a recipe file on another thread, since a large one would hold up the event loop.
pub(super) async fn parse_recipes(file: impl AsRef<[u8]> + Send + 'static) -> Result<RecipeFile> {
    let parsed = tokio::task::spawn_blocking(move || RecipeFile::parse(file.as_ref())).await;
    parsed.map_err(|_| Error::invalid("the recipe file could not be read"))?
}
