//! What one scenario holds, and what uploads have done to it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use setpiece_core::offload::offload;
use setpiece_core::recipe::{Outline, Recipe};
use setpiece_core::{Refusal, Result};
use setpiece_store::{App, Store, Uploaded};
use utoipa::ToSchema;

use super::session::Session;
use super::view::Time;

/// How many uploads a scenario's history shows.
const HISTORY: u64 = 20;
/// A change to each of many records is cut short after this many lines.
const MOST_CHANGES: usize = 30;

/// What an upload did to one scenario.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ChangedScenario {
    /// The scenario's name.
    pub name: String,
    /// Each change, in words that repeat no value.
    pub changes: Vec<String>,
}

/// One upload in a scenario's history.
pub struct PastUpload {
    /// When it was made.
    pub at: Time,
    /// Who made it.
    pub actor: String,
    /// The snapshot that it went to.
    pub snapshot: String,
    /// What it did to the scenario.
    pub changes: Vec<String>,
}

/// A scenario as one snapshot has it.
pub struct Details {
    /// The snapshot's id.
    pub snapshot: String,
    /// The last upload to the snapshot no longer named it.
    pub disabled: bool,
    /// What it is, in the recipe's words.
    pub description: String,
    /// The alias of the record whose login a test starts with.
    pub login: Option<String>,
    /// How many records it creates, with their copies.
    pub records: usize,
    /// Its records and variables, with credentials masked.
    pub outline: Outline,
    /// The last uploads that changed it in any snapshot, newest first.
    pub history: Vec<PastUpload>,
}

/// A scenario of a snapshot, or of the active one.
pub async fn details(
    session: &Session,
    app: &str,
    snapshot: Option<&str>,
    name: &str,
) -> Result<Details> {
    let store = session.store();
    let app = session.app(app).await?;
    let scenarios = store.scenarios(&app, snapshot).await?;
    let Some(scenario) = scenarios.into_iter().find(|it| it.name == name) else {
        let label = snapshot.unwrap_or(&app.info.active_snapshot);
        let message = format!("the snapshot `{label}` has no scenario `{name}`");
        return Err(Refusal::NotFound.because("scenario_not_found", message));
    };
    let mut history = Vec::new();
    for change in store.scenario_changes(app.info.id, name, HISTORY).await? {
        history.push(PastUpload {
            at: change.at.into(),
            actor: change.actor,
            snapshot: change.snapshot,
            changes: change.changes,
        });
    }
    let recipe = store.recipe(scenario.recipe_id).await?;
    let outline_of = if session.is_read_only() {
        Outline::without_values
    } else {
        Outline::masked
    };
    let cost = recipe.size() + recipe.cost_of_values();
    Ok(Details {
        snapshot: scenario.snapshot,
        disabled: scenario.disabled,
        description: recipe.description.clone(),
        login: recipe.login.clone(),
        records: recipe.records,
        outline: offload(cost, move || outline_of(&recipe)).await,
        history,
    })
}

/// What an upload has done to each scenario. `app` is as it was before.
pub(super) async fn changes_by(
    store: &Store,
    app: &App,
    uploaded: &Uploaded,
    recipes: &[Arc<Recipe>],
) -> Result<Vec<ChangedScenario>> {
    // A new snapshot is compared with the active one, which it may come to replace.
    let before = if uploaded.replaced.is_empty() {
        &app.scenarios
    } else {
        &uploaded.replaced
    };
    let mut changed = Vec::new();
    for (new, recipe) in uploaded.scenarios.iter().zip(recipes) {
        let old = before.iter().find(|it| it.name == new.name && !it.disabled);
        let changes = match old {
            Some(old) if old.recipe_id == new.recipe_id => continue,
            Some(old) => compare(store.recipe(old.recipe_id).await?, recipe.clone()).await,
            None => vec!["the scenario was added".into()],
        };
        let name = new.name.clone();
        changed.push(ChangedScenario { name, changes });
    }
    for name in &uploaded.disabled {
        changed.push(ChangedScenario {
            name: name.clone(),
            changes: vec!["the scenario was disabled, since the file no longer names it".into()],
        });
    }
    Ok(changed)
}

async fn compare(old: Arc<Recipe>, new: Arc<Recipe>) -> Vec<String> {
    let cost = old.source.len() + new.source.len();
    let comparing = move || Outline::of(&old).changes_to(&Outline::of(&new));
    let mut changes = offload(cost, comparing).await;
    if changes.is_empty() {
        changes.push("the recipe was changed in another way, such as its metadata".into());
    }
    if changes.len() > MOST_CHANGES {
        let more = changes.split_off(MOST_CHANGES).len();
        changes.push(format!("and {more} more"));
    }
    changes
}
