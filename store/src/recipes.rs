//! Versions of recipes. A version's id is derived from its text, so it never changes.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};
use setpiece_core::lifecycle::{Instance, Origin, Request};
use setpiece_core::offload::offload;
use setpiece_core::recipe::{Recipe, Values};
use setpiece_core::vault::Sealed;
use setpiece_core::{AppId, InstanceId, RecipeId, Timestamp, ids};
use uuid::Uuid;

use crate::database::upsert;
use crate::entity::recipe::{Column, Entity, Model};
use crate::error::{Error, Result, corrupt};
use crate::model::Deployment;
use crate::store::Store;

/// Retention leaves a version alone for at least this long after its last use.
pub const KEPT_AFTER_USE: Duration = Duration::from_mins(1);

impl Store {
    /// The version of a recipe with this id.
    pub async fn recipe(&self, id: RecipeId) -> Result<Arc<Recipe>> {
        if let Some(recipe) = self.caches.recipes.get(&id) {
            return Ok(recipe);
        }
        let load = async {
            let row = Entity::find_by_id(id.0).one(&self.db.long_read()).await?;
            let row = row.ok_or_else(|| corrupt(format!("recipe version {id} is missing")))?;
            let source = self.vault.open(Sealed::RECIPE.of(id.0), &row.body)?;
            let parse = offload(Recipe::cost_of_reading(&source), move || {
                Recipe::from_source(&String::from_utf8_lossy(&source))
            });
            Ok::<_, Error>(Arc::new(parse.await?))
        };
        Box::pin(self.caches.recipes.get_or_insert_async(&id, load)).await
    }

    /// The values that the recipe's variables have for this instance.
    pub fn values(&self, instance: &Instance, recipe: &Recipe) -> Result<Values> {
        match &instance.origin.sealed_variables {
            Some(sealed) => Ok(self
                .vault
                .open_json(Sealed::VARIABLES.of(instance.id.key()), sealed)?),
            None => Ok(recipe.values(instance.id.public(), instance.request.at)),
        }
    }

    /// A new instance of a recipe at a deployment. It is not stored yet.
    pub async fn new_instance(
        &self,
        deployment: &Deployment,
        recipe_id: RecipeId,
        recipe: &Arc<Recipe>,
        request: Request,
    ) -> Result<Instance> {
        let id = InstanceId::new(request.at);
        let mut sealed_variables = None;
        if recipe.has_values_to_store() {
            let (own_recipe, now) = (recipe.clone(), request.at);
            let values = offload(recipe.cost_of_values(), move || {
                own_recipe.values(id.public(), now)
            });
            let cell = Sealed::VARIABLES.of(id.key());
            sealed_variables = Some(self.vault.seal_json(cell, &values.await));
        }
        let origin = Origin {
            app_id: deployment.app_id,
            deployment_id: deployment.id,
            recipe_id,
            scenario: recipe.name.clone(),
            sealed_variables,
            down_by_id: deployment.schema(&self.vault)?.down_by_test_run_id,
        };
        let mut instance = Instance::new(id, origin, request);
        instance.target = deployment.endpoint.current_number();
        Ok(instance)
    }

    /// Stores a version that came with a request, and that no snapshot points at.
    pub async fn keep_recipe(&self, app_id: AppId, recipe: &Arc<Recipe>) -> Result<RecipeId> {
        let id = recipe_id(app_id, recipe);
        let now = self.now();
        let kept_at = self.caches.kept_recipes.get(&id);
        if kept_at.is_some_and(|time| now.since(time) < KEPT_AFTER_USE / 2) {
            return Ok(id);
        }
        let write = async {
            let row = self.recipe_row(app_id, recipe);
            let db = self.db.write_sending(row.body.len());
            upsert::<Entity>(&db, vec![row], &[Column::UsedAt]).await
        };
        self.caches.recipe_writes.run(id, write).await?;
        self.caches.kept_recipes.insert(id, now);
        self.caches.recipes.insert(id, recipe.clone());
        Ok(id)
    }

    pub(crate) fn recipe_row(&self, app_id: AppId, recipe: &Recipe) -> Model {
        let id = recipe_id(app_id, recipe).0;
        let now = self.now().as_millis();
        Model {
            id,
            app_id: app_id.0,
            body: self
                .vault
                .seal(Sealed::RECIPE.of(id), recipe.source.as_bytes()),
            created_at: now,
            used_at: now,
        }
    }

    /// When each of these versions was first stored.
    pub async fn recipe_dates(
        &self,
        ids: impl IntoIterator<Item = RecipeId>,
    ) -> Result<HashMap<RecipeId, Timestamp>> {
        let wanted = Column::Id.is_in(ids.into_iter().map(|id| id.0));
        let select = Entity::find()
            .select_only()
            .columns([Column::Id, Column::CreatedAt])
            .filter(wanted);
        let rows: Vec<(Uuid, i64)> = select.into_tuple().all(&self.db.read()).await?;
        Ok(rows
            .into_iter()
            .map(|(id, time)| (RecipeId(id), Timestamp::from_millis(time)))
            .collect())
    }
}

fn recipe_id(app_id: AppId, recipe: &Recipe) -> RecipeId {
    RecipeId(ids::derived_id(app_id.0, &["recipe", &recipe.source]))
}
