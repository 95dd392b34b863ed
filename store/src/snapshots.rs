//! Snapshots: labels that each point at one upload of recipes.

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder};
use setpiece_common::text::suggest;
use setpiece_core::recipe::{Changes, RecipeFile, Structure};
use setpiece_core::vault::Sealed;
use setpiece_core::{AppId, RecipeId, Refusal, Timestamp, ids, json, names};
use uuid::Uuid;

use crate::app_change::AppChange;
use crate::caller::Rights;
use crate::database::{CHUNK, upsert};
use crate::entity::{recipe, scenario, snapshot};
use crate::error::Result;
use crate::model::{App, Scenario};
use crate::store::Store;

/// A label, such as a commit, that points at one upload of recipes.
pub struct Snapshot {
    /// The label, which the API calls the snapshot's id.
    pub label: String,
    /// The models, fields and references that its recipes use.
    pub structure: Structure,
    /// A digest of that structure.
    pub fingerprint: String,
    /// What the last upload that changed the structure did to it.
    pub changes: Changes,
    /// When it was last uploaded to.
    pub updated_at: Timestamp,
}

/// What an upload has stored.
pub struct Uploaded {
    /// The snapshot that it went to.
    pub snapshot: String,
    /// The digest of the new structure.
    pub fingerprint: String,
    /// How the structure has changed.
    pub changes: Changes,
    /// The scenarios that the file names.
    pub scenarios: Vec<Scenario>,
    /// The names of those that it no longer does.
    pub disabled: Vec<String>,
    /// The scenarios that the snapshot had before. A new snapshot had none.
    pub replaced: Vec<Scenario>,
}

/// What a snapshot is to hold.
struct Content {
    structure: Structure,
    metadata: Vec<u8>,
    /// Each scenario's name, with the version of its recipe.
    versions: Vec<(String, RecipeId)>,
}

impl Store {
    /// The scenarios of a snapshot, or of the active one, by name.
    pub async fn scenarios(&self, app: &App, snapshot: Option<&str>) -> Result<Vec<Scenario>> {
        let Some(label) = snapshot.filter(|label| *label != app.info.active_snapshot) else {
            return Ok(app.scenarios.clone());
        };
        let scenarios = scenarios_of(&self.db.read(), app.info.id, label).await?;
        if scenarios.is_empty() {
            // This refuses a snapshot that does not exist.
            self.snapshot(app.info.id, label).await?;
        }
        Ok(scenarios)
    }

    /// The version of the recipe that a request for this scenario gets.
    pub async fn scenario_version(
        &self,
        app: &App,
        snapshot: Option<&str>,
        name: &str,
    ) -> Result<RecipeId> {
        if snapshot.is_none() {
            return Ok(version_among(&app.scenarios, app, name)?);
        }
        let scenarios = Box::pin(self.scenarios(app, snapshot)).await?;
        Ok(version_among(&scenarios, app, name)?)
    }

    /// An app's snapshots, newest first.
    pub async fn snapshots(&self, app_id: AppId) -> Result<Vec<Snapshot>> {
        let of_app = snapshot::Entity::find()
            .filter(snapshot::Column::AppId.eq(app_id.0))
            .order_by_desc(snapshot::Column::UpdatedAt)
            .order_by_asc(snapshot::Column::Label);
        of_app
            .all(&self.db.read())
            .await?
            .into_iter()
            .map(Snapshot::read)
            .collect()
    }

    /// The snapshot with this label.
    pub async fn snapshot(&self, app_id: AppId, label: &str) -> Result<Snapshot> {
        let Some(row) = find(&self.db.read(), app_id, label).await? else {
            let message =
                format!("there is no snapshot `{label}`; `setpiece snapshot ls` lists them");
            return Err(Refusal::NotFound
                .because("snapshot_not_found", message)
                .into());
        };
        Snapshot::read(row)
    }

    /// Replaces the recipes of a snapshot, or of the active one, all or nothing.
    pub async fn upload(
        &self,
        app_id: AppId,
        label: Option<&str>,
        file: &RecipeFile,
        rights: Rights,
    ) -> Result<Uploaded> {
        if let Some(label) = label {
            check_label(label)?;
        }
        let mut content = Content {
            structure: file.structure(),
            metadata: file.metadata.clone().into_bytes(),
            versions: Vec::new(),
        };
        let mut rows = Vec::new();
        let mut bytes = content.metadata.len();
        for recipe in &file.recipes {
            let row = self.recipe_row(app_id, recipe);
            content
                .versions
                .push((recipe.name.clone(), RecipeId(row.id)));
            bytes += row.body.len();
            rows.push(row);
        }

        let change = self.change_app_sending(app_id, bytes).await?;
        let active = &change.app.active_snapshot;
        let label = label.unwrap_or(active);
        // This is checked under the app's lock, since the snapshot may only just have become active.
        if label == active {
            rights.check_uploads_to_active()?;
        }
        upsert::<recipe::Entity>(&change.db, rows, &[recipe::Column::UsedAt]).await?;
        let uploaded = self.fill_snapshot(&change, label, &content).await?;
        if label == active
            && let Some(pending) = &change.app.pending_snapshot
        {
            self.fill_snapshot(&change, pending, &content).await?;
        }
        change.commit().await?;
        Ok(uploaded)
    }

    /// Makes `label` the pending snapshot. A new one starts as a copy of the active one.
    pub async fn begin_snapshot(&self, app_id: AppId, label: &str) -> Result<()> {
        check_label(label)?;
        let mut change = self.change_app(app_id).await?;
        if label == change.app.active_snapshot {
            let message = format!("`{label}` is the active snapshot");
            return Err(Refusal::Conflict.because("snapshot_active", message).into());
        }
        if find(&change.db, app_id, label).await?.is_none() {
            let content = self.active_content(&change).await?;
            self.fill_snapshot(&change, label, &content).await?;
        }
        change.app.pending_snapshot = Some(label.to_owned());
        change.commit().await
    }

    /// Makes `label` the snapshot that requests use.
    pub async fn activate_snapshot(&self, app_id: AppId, label: &str) -> Result<()> {
        self.snapshot(app_id, label).await?;
        let mut change = self.change_app(app_id).await?;
        if change.app.pending_snapshot.as_deref() == Some(label) {
            change.app.pending_snapshot = None;
        }
        change.app.active_snapshot = label.to_owned();
        change.commit().await
    }

    async fn active_content(&self, change: &AppChange) -> Result<Content> {
        let label = &change.app.active_snapshot;
        let mut content = Content {
            structure: Structure::default(),
            metadata: b"{}".to_vec(),
            versions: Vec::new(),
        };
        if let Some(row) = find(&change.db, change.app_id(), label).await? {
            content.structure = serde_json::from_str(&row.structure)?;
            content.metadata = self
                .vault
                .open(Sealed::SNAPSHOT.of(row.id), &row.metadata)?;
        }
        for scenario in scenarios_of(&change.db, change.app_id(), label).await? {
            if !scenario.disabled {
                content.versions.push((scenario.name, scenario.recipe_id));
            }
        }
        Ok(content)
    }

    async fn fill_snapshot(
        &self,
        change: &AppChange,
        label: &str,
        content: &Content,
    ) -> Result<Uploaded> {
        let changes = self.put_snapshot(change, label, content).await?;
        let replaced = scenarios_of(&change.db, change.app_id(), label).await?;
        // Retention counts from now, so a request that has just chosen one of these still finds it.
        for chunk in replaced.chunks(CHUNK) {
            recipe::Entity::update_many()
                .col_expr(recipe::Column::UsedAt, Expr::value(change.now.as_millis()))
                .filter(recipe::Column::Id.is_in(chunk.iter().map(|scenario| scenario.recipe_id.0)))
                .exec(&change.db)
                .await?;
        }

        let row = |name: &str, recipe_id: RecipeId| scenario::Model {
            id: ids::derived_id(snapshot_id(change.app_id(), label), &[name]),
            app_id: change.app.id,
            snapshot: label.to_owned(),
            name: name.to_owned(),
            recipe_id: recipe_id.0,
            disabled: false,
        };
        let mut rows: Vec<_> = content
            .versions
            .iter()
            .map(|(name, recipe_id)| row(name, *recipe_id))
            .collect();
        let scenarios: Vec<_> = rows.iter().cloned().map(Scenario::from).collect();
        let mut disabled = Vec::new();
        for old in &replaced {
            if !old.disabled && scenarios.iter().all(|new| new.id != old.id) {
                rows.push(scenario::Model {
                    disabled: true,
                    ..row(&old.name, old.recipe_id)
                });
                disabled.push(old.name.clone());
            }
        }
        upsert::<scenario::Entity>(
            &change.db,
            rows,
            &[scenario::Column::RecipeId, scenario::Column::Disabled],
        )
        .await?;
        Ok(Uploaded {
            snapshot: label.to_owned(),
            fingerprint: content.structure.fingerprint(),
            changes,
            scenarios,
            disabled,
            replaced,
        })
    }

    /// Stores the snapshot's own row, and returns how its structure has changed.
    async fn put_snapshot(
        &self,
        change: &AppChange,
        label: &str,
        content: &Content,
    ) -> Result<Changes> {
        use snapshot::Column;
        let own = find(&change.db, change.app_id(), label).await?;
        // A new snapshot is compared with the active one, which it may come to replace.
        let active = find(&change.db, change.app_id(), &change.app.active_snapshot).await?;
        let mut before = Structure::default();
        if let Some(earlier) = own.as_ref().or(active.as_ref()) {
            before = serde_json::from_str(&earlier.structure)?;
        }
        let changes = before.changes_to(&content.structure);
        let fingerprint = content.structure.fingerprint();
        let last_changes = match own {
            Some(own) if own.fingerprint == fingerprint => own.changes,
            _ => json::text(&changes),
        };
        let id = snapshot_id(change.app_id(), label);
        let row = snapshot::Model {
            id,
            app_id: change.app.id,
            label: label.to_owned(),
            structure: json::text(&content.structure),
            fingerprint,
            changes: last_changes,
            metadata: self.vault.seal(Sealed::SNAPSHOT.of(id), &content.metadata),
            updated_at: change.now.as_millis(),
        };
        let replaced = [
            Column::Structure,
            Column::Fingerprint,
            Column::Changes,
            Column::Metadata,
            Column::UpdatedAt,
        ];
        upsert::<snapshot::Entity>(&change.db, vec![row], &replaced).await?;
        Ok(changes)
    }
}

impl Snapshot {
    fn read(row: snapshot::Model) -> Result<Self> {
        Ok(Self {
            label: row.label,
            structure: serde_json::from_str(&row.structure)?,
            fingerprint: row.fingerprint,
            changes: serde_json::from_str(&row.changes)?,
            updated_at: Timestamp::from_millis(row.updated_at),
        })
    }
}

pub async fn scenarios_of(
    db: &impl ConnectionTrait,
    app_id: AppId,
    snapshot: &str,
) -> Result<Vec<Scenario>> {
    let of_snapshot = scenario::Entity::find()
        .filter(scenario::Column::AppId.eq(app_id.0))
        .filter(scenario::Column::Snapshot.eq(snapshot))
        .order_by_asc(scenario::Column::Name);
    Ok(of_snapshot
        .all(db)
        .await?
        .into_iter()
        .map(Scenario::from)
        .collect())
}

fn version_among(scenarios: &[Scenario], app: &App, name: &str) -> setpiece_core::Result<RecipeId> {
    let Some(scenario) = scenarios.iter().find(|scenario| scenario.name == name) else {
        let enabled = scenarios.iter().filter(|scenario| !scenario.disabled);
        let hint = if scenarios.is_empty() {
            "; upload recipes with `setpiece recipes push FILE`".into()
        } else {
            suggest(name, enabled.map(|scenario| scenario.name.as_str()))
        };
        let message = format!("the app `{}` has no scenario `{name}`{hint}", app.info.name);
        return Err(Refusal::NotFound.because("scenario_not_found", message));
    };
    if scenario.disabled {
        let message = format!(
            "the scenario `{name}` is disabled: the last upload to this snapshot no longer named it"
        );
        return Err(Refusal::NotFound.because("scenario_disabled", message));
    }
    Ok(scenario.recipe_id)
}

async fn find(
    db: &impl ConnectionTrait,
    app_id: AppId,
    label: &str,
) -> Result<Option<snapshot::Model>> {
    Ok(snapshot::Entity::find_by_id(snapshot_id(app_id, label))
        .one(db)
        .await?)
}

fn snapshot_id(app_id: AppId, label: &str) -> Uuid {
    ids::derived_id(app_id.0, &["snapshot", label])
}

fn check_label(label: &str) -> Result<()> {
    Ok(names::check("a snapshot's id", label, names::label)?)
}
