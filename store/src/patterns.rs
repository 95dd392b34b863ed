//! Adding and removing the patterns that allow previews.

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use setpiece_core::endpoint::Target;
use setpiece_core::pattern::UrlPattern;
use setpiece_core::vault::Sealed;
use setpiece_core::{AppId, PatternId, ids};

use crate::database::upsert;
use crate::deployments::DEFAULT_MAX_CONCURRENT;
use crate::entity::deployment;
use crate::entity::pattern::{Column, Entity, Model};
use crate::error::Result;
use crate::model::Access;
use crate::store::Store;

impl Store {
    /// Adds the pattern, or gives it and its previews a new secret and headers.
    pub async fn put_pattern(
        &self,
        app_id: AppId,
        pattern: &UrlPattern,
        access: Access,
        max_concurrent: Option<i32>,
    ) -> Result<()> {
        let pattern = pattern.to_string();
        let id = ids::derived_id(app_id.0, &[&pattern]);
        let row = Model {
            id,
            app_id: app_id.0,
            pattern,
            access: self.vault.seal_json(Sealed::PATTERN.of(id), &access),
            max_concurrent: max_concurrent.unwrap_or(DEFAULT_MAX_CONCURRENT),
            created_at: self.now().as_millis(),
        };
        let change = self.change_app(app_id).await?;
        upsert::<Entity>(
            &change.db,
            vec![row],
            &[Column::Access, Column::MaxConcurrent],
        )
        .await?;
        let renew = |target: &mut Target| {
            target.secret = access.secret.clone();
            target.headers = access.headers.clone();
        };
        self.retarget(&change, deployment::Column::PatternId.eq(id), renew)
            .await?;
        change.commit().await
    }

    /// Removes a pattern. Its previews take no more ups, and their live instances are still torn down.
    pub async fn remove_pattern(&self, app_id: AppId, id: PatternId) -> Result<()> {
        let change = self.change_app(app_id).await?;
        Entity::delete_by_id(id.0).exec(&change.db).await?;
        deployment::Entity::update_many()
            .col_expr(
                deployment::Column::ClosedAt,
                Expr::value(change.now.as_millis()),
            )
            .filter(deployment::Column::PatternId.eq(id.0))
            .exec(&change.db)
            .await?;
        change.commit().await
    }
}
