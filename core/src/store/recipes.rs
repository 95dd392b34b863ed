//! Recipe versions, and the snapshots that point at them.

use std::sync::Arc;

use sea_orm::sea_query::Expr;
use sea_orm::{
    ColumnTrait, DatabaseTransaction, EntityTrait, QueryFilter, QueryOrder, QuerySelect,
};
use uuid::Uuid;

use super::apps::AppChange;
use super::catalog::{App, Deployment};
use super::entity::{recipe, scenario, snapshot};
use super::{CHUNK, Store, upsert};
use crate::clock::MINUTE;
use crate::lifecycle::Instance;
use crate::recipe::{Changes, Recipe, RecipeFile, Structure, Values};
use crate::vault::Sealed;
use crate::{Error, Refusal, Result, ids, json, names};
use setpiece_common::text::suggest;

#[derive(Clone)]
pub(super) struct BySize;

impl quick_cache::Weighter<Uuid, Arc<Recipe>> for BySize {
    fn weight(&self, _: &Uuid, recipe: &Arc<Recipe>) -> u64 {
        2 * recipe.source.len() as u64 + 1_024
    }
}

pub(super) type Cache = quick_cache::sync::Cache<Uuid, Arc<Recipe>, BySize>;

pub(super) fn cache() -> Cache {
    // So few items that it has one shard, which can hold the largest recipe.
    Cache::with_weighter(32, 128 << 20, BySize)
}

pub struct Uploaded {
    pub snapshot: String,
    pub fingerprint: String,
    pub changes: Changes,
    pub scenarios: Vec<scenario::Model>,
    pub disabled: Vec<String>,
}

pub(super) async fn scenarios_of(
    db: &DatabaseTransaction,
    app_id: Uuid,
    snapshot: &str,
) -> Result<Vec<scenario::Model>> {
    let of_snapshot = scenario::Entity::find()
        .filter(scenario::Column::AppId.eq(app_id))
        .filter(scenario::Column::Snapshot.eq(snapshot));
    Ok(of_snapshot
        .order_by_asc(scenario::Column::Name)
        .all(db)
        .await?)
}

fn recipe_id(app_id: Uuid, recipe: &Recipe) -> Uuid {
    ids::derived_id(app_id, &["recipe", &recipe.source])
}

fn snapshot_id(app_id: Uuid, label: &str) -> Uuid {
    ids::derived_id(app_id, &["snapshot", label])
}

fn snapshot_not_found(label: &str) -> Error {
    Refusal::NotFound.because(
        "snapshot_not_found",
        format!("there is no snapshot `{label}`; `setpiece snapshot ls` lists them"),
    )
}

impl snapshot::Model {
    pub fn structure(&self) -> Result<Structure> {
        Ok(serde_json::from_str(&self.structure)?)
    }
}

impl Store {
    pub async fn recipe(&self, id: Uuid) -> Result<Arc<Recipe>> {
        if let Some(recipe) = self.recipes.get(&id) {
            return Ok(recipe);
        }
        let load = async {
            let row = recipe::Entity::find_by_id(id)
                .one(&self.read().await?)
                .await?;
            let row =
                row.ok_or_else(|| Error::Corrupt(format!("recipe version {id} is missing")))?;
            let source = self.vault.open(Sealed::RECIPE.of(id), &row.body)?;
            Recipe::from_source(&String::from_utf8_lossy(&source)).map(Arc::new)
        };
        Box::pin(self.recipes.get_or_insert_async(&id, load)).await
    }

    /// What the instance's variables were.
    pub fn values(&self, instance: &Instance, recipe: &Recipe) -> Result<Values> {
        match &instance.variables {
            Some(sealed) => self
                .vault
                .open_json(Sealed::VARIABLES.of(instance.id.key()), sealed),
            None => Ok(recipe.values(instance.id.public())),
        }
    }

    /// A new request, not stored yet.
    pub fn new_instance(
        &self,
        deployment: &Deployment,
        recipe_id: Uuid,
        recipe: &Recipe,
    ) -> Instance {
        let now = self.now();
        let id = crate::InstanceId::new(now);
        let variables = recipe.uses_faker().then(|| {
            self.vault
                .seal_json(Sealed::VARIABLES.of(id.key()), &recipe.values(id.public()))
        });
        let requested = Instance::requested(
            id,
            deployment.row.app_id,
            deployment.row.id,
            recipe_id,
            recipe.name.clone(),
            now,
        );
        Instance {
            variables,
            target: deployment.endpoint.current_number(),
            ..requested
        }
    }

    /// Stores a version that no snapshot points at, for one request.
    pub async fn keep_recipe(&self, app_id: Uuid, recipe: &Arc<Recipe>) -> Result<Uuid> {
        let (id, now) = (recipe_id(app_id, recipe), self.now());
        // Retention leaves a version alone for a minute after its last use.
        if self
            .kept_recipes
            .get(&id)
            .is_some_and(|kept| now - kept < MINUTE / 2)
        {
            return Ok(id);
        }
        let row = self.recipe_row(app_id, recipe);
        let db = self.write().await?;
        upsert::<recipe::Entity>(&db, vec![row], &[recipe::Column::UsedAt]).await?;
        db.commit().await?;
        self.kept_recipes.insert(id, now);
        self.recipes.insert(id, recipe.clone());
        Ok(id)
    }

    fn recipe_row(&self, app_id: Uuid, recipe: &Recipe) -> recipe::Model {
        let id = recipe_id(app_id, recipe);
        recipe::Model {
            id,
            app_id,
            body: self
                .vault
                .seal(Sealed::RECIPE.of(id), recipe.source.as_bytes()),
            created_at: self.now(),
            used_at: self.now(),
        }
    }

    /// When each of these versions was first stored.
    pub async fn recipe_dates(&self, ids: Vec<Uuid>) -> Result<Vec<(Uuid, i64)>> {
        let dates = recipe::Entity::find()
            .select_only()
            .columns([recipe::Column::Id, recipe::Column::CreatedAt])
            .filter(recipe::Column::Id.is_in(ids));
        Ok(dates.into_tuple().all(&self.read().await?).await?)
    }

    pub async fn scenarios(
        &self,
        app: &App,
        snapshot: Option<&str>,
    ) -> Result<Vec<scenario::Model>> {
        match snapshot.filter(|label| *label != app.row.active_snapshot) {
            None => Ok(app.scenarios.clone()),
            Some(label) => {
                self.snapshot(app.row.id, label).await?;
                scenarios_of(&self.read().await?, app.row.id, label).await
            }
        }
    }

    /// The id of the recipe version that a request for this scenario gets.
    pub async fn scenario_version(
        &self,
        app: &App,
        snapshot: Option<&str>,
        name: &str,
    ) -> Result<Uuid> {
        let others;
        let scenarios = match snapshot {
            None => &app.scenarios,
            Some(_) => {
                others = Box::pin(self.scenarios(app, snapshot)).await?;
                &others
            }
        };
        match scenarios.iter().find(|scenario| scenario.name == name) {
            Some(scenario) if scenario.disabled => Err(Refusal::NotFound.because(
                "scenario_disabled",
                format!("the scenario `{name}` is disabled: the last upload to this snapshot no longer named it"),
            )),
            Some(scenario) => Ok(scenario.recipe_id),
            None => {
                let known =
                    scenarios.iter().filter(|scenario| !scenario.disabled).map(|scenario| scenario.name.as_str());
                let hint = if scenarios.is_empty() {
                    "; upload recipes with `setpiece recipes push FILE`".into()
                } else {
                    suggest(name, known)
                };
                Err(Refusal::NotFound.because(
                    "scenario_not_found",
                    format!("the app `{}` has no scenario `{name}`{hint}", app.row.name),
                ))
            }
        }
    }

    /// Newest first.
    pub async fn snapshots(&self, app_id: Uuid) -> Result<Vec<snapshot::Model>> {
        let of_app = snapshot::Entity::find().filter(snapshot::Column::AppId.eq(app_id));
        Ok(of_app
            .order_by_desc(snapshot::Column::UpdatedAt)
            .order_by_asc(snapshot::Column::Label)
            .all(&self.read().await?)
            .await?)
    }

    pub async fn snapshot(&self, app_id: Uuid, label: &str) -> Result<snapshot::Model> {
        snapshot::Entity::find_by_id(snapshot_id(app_id, label))
            .one(&self.read().await?)
            .await?
            .ok_or_else(|| snapshot_not_found(label))
    }

    /// Replaces a snapshot's recipes, all or nothing.
    pub async fn upload(
        &self,
        app_id: Uuid,
        label: Option<&str>,
        file: &RecipeFile,
    ) -> Result<Uploaded> {
        label
            .iter()
            .try_for_each(|label| names::check("a snapshot's id", label, names::label))?;
        let rows: Vec<_> = file
            .recipes
            .iter()
            .map(|recipe| self.recipe_row(app_id, recipe))
            .collect();
        let versions: Vec<_> = file
            .recipes
            .iter()
            .zip(&rows)
            .map(|(recipe, row)| (recipe.name.clone(), row.id))
            .collect();
        let content = Content {
            structure: file.structure(),
            metadata: file.metadata.clone().into_bytes(),
            versions,
        };

        let change = self.change_app(app_id).await?;
        upsert::<recipe::Entity>(&change.db, rows, &[recipe::Column::UsedAt]).await?;
        let label = label.unwrap_or(&change.app.active_snapshot);
        let uploaded = self.fill_snapshot(&change, label, &content).await?;
        if let Some(pending) = change
            .app
            .pending_snapshot
            .as_deref()
            .filter(|_| label == change.app.active_snapshot)
        {
            self.fill_snapshot(&change, pending, &content).await?;
        }
        change.commit().await?;
        Ok(uploaded)
    }

    /// Makes `label` the pending snapshot. A new one starts as a copy of the active one.
    pub async fn begin_snapshot(&self, app_id: Uuid, label: &str) -> Result<()> {
        names::check("a snapshot's id", label, names::label)?;
        let mut change = self.change_app(app_id).await?;
        let active = &change.app.active_snapshot;
        if label == active {
            return Err(Refusal::Conflict.because(
                "snapshot_active",
                format!("`{label}` is the active snapshot"),
            ));
        }
        if snapshot::Entity::find_by_id(snapshot_id(app_id, label))
            .one(&change.db)
            .await?
            .is_none()
        {
            let mut content = Content {
                structure: Structure::default(),
                metadata: b"{}".to_vec(),
                versions: Vec::new(),
            };
            if let Some(row) = snapshot::Entity::find_by_id(snapshot_id(app_id, active))
                .one(&change.db)
                .await?
            {
                let enabled = scenarios_of(&change.db, app_id, active)
                    .await?
                    .into_iter()
                    .filter(|scenario| !scenario.disabled);
                content.versions = enabled
                    .map(|scenario| (scenario.name, scenario.recipe_id))
                    .collect();
                (content.structure, content.metadata) = (
                    row.structure()?,
                    self.vault
                        .open(Sealed::SNAPSHOT.of(row.id), &row.metadata)?,
                );
            }
            self.fill_snapshot(&change, label, &content).await?;
        }
        change.app.pending_snapshot = Some(label.to_owned());
        change.commit().await
    }

    pub async fn activate_snapshot(&self, app_id: Uuid, label: &str) -> Result<()> {
        self.snapshot(app_id, label).await?;
        let mut change = self.change_app(app_id).await?;
        change
            .app
            .pending_snapshot
            .take_if(|pending| pending == label);
        change.app.active_snapshot = label.to_owned();
        change.commit().await
    }

    async fn fill_snapshot(
        &self,
        change: &AppChange,
        label: &str,
        content: &Content,
    ) -> Result<Uploaded> {
        let (db, app_id) = (&change.db, change.app.id);
        let id = snapshot_id(app_id, label);
        // A new snapshot is compared with the active one, which it may come to replace.
        let own = snapshot::Entity::find_by_id(id).one(db).await?;
        let active = snapshot::Entity::find_by_id(snapshot_id(app_id, &change.app.active_snapshot))
            .one(db)
            .await?;
        let before = own
            .as_ref()
            .or(active.as_ref())
            .map(snapshot::Model::structure)
            .transpose()?
            .unwrap_or_default();
        let changes = before.changes_to(&content.structure);
        let fingerprint = content.structure.fingerprint();
        let row = snapshot::Model {
            id,
            app_id,
            label: label.to_owned(),
            structure: json::text(&content.structure),
            fingerprint: fingerprint.clone(),
            changes: own
                .filter(|own| own.fingerprint == fingerprint)
                .map_or_else(|| json::text(&changes), |own| own.changes),
            metadata: self.vault.seal(Sealed::SNAPSHOT.of(id), &content.metadata),
            updated_at: self.now(),
        };
        use snapshot::Column::{Changes, Fingerprint, Metadata, Structure as Summary, UpdatedAt};
        upsert::<snapshot::Entity>(
            db,
            vec![row],
            &[Summary, Fingerprint, Changes, Metadata, UpdatedAt],
        )
        .await?;

        let replaced = scenarios_of(db, app_id, label).await?;
        // Retention counts from now, so a request that has just chosen one of these still finds it.
        for chunk in replaced.chunks(CHUNK) {
            let touched = recipe::Entity::update_many()
                .col_expr(recipe::Column::UsedAt, Expr::value(self.now()));
            touched
                .filter(recipe::Column::Id.is_in(chunk.iter().map(|scenario| scenario.recipe_id)))
                .exec(db)
                .await?;
        }
        let scenario = |(name, recipe_id): &(String, Uuid)| scenario::Model {
            id: ids::derived_id(id, &[name]),
            app_id,
            snapshot: label.to_owned(),
            name: name.clone(),
            recipe_id: *recipe_id,
            disabled: false,
        };
        let scenarios: Vec<_> = content.versions.iter().map(scenario).collect();
        let dropped: Vec<_> = replaced
            .into_iter()
            .filter(|old| !old.disabled && scenarios.iter().all(|new| new.id != old.id))
            .collect();
        let disabled = dropped
            .iter()
            .map(|scenario| scenario.name.clone())
            .collect();
        let rows = dropped
            .into_iter()
            .map(|old| scenario::Model {
                disabled: true,
                ..old
            })
            .chain(scenarios.iter().cloned())
            .collect();
        upsert::<scenario::Entity>(
            db,
            rows,
            &[scenario::Column::RecipeId, scenario::Column::Disabled],
        )
        .await?;
        Ok(Uploaded {
            snapshot: label.to_owned(),
            fingerprint,
            changes,
            scenarios,
            disabled,
        })
    }
}

struct Content {
    structure: Structure,
    metadata: Vec<u8>,
    versions: Vec<(String, Uuid)>,
}
