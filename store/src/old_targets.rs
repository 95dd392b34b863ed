//! Forgets a deployment's earlier URLs, headers and secrets once no instance needs them.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};
use setpiece_core::AppId;
use setpiece_core::endpoint::Endpoint;
use setpiece_core::vault::Sealed;

use crate::database::upsert;
use crate::entity::{call, deployment, instance};
use crate::error::Result;
use crate::store::Store;

impl Store {
    /// A finished instance still counts, since its calls are masked by its target's secrets.
    pub(crate) async fn forget_old_targets(&self, row: &deployment::Model) -> Result<()> {
        let cell = Sealed::ENDPOINT.of(row.id);
        let endpoint: Endpoint = self.vault.open_json(cell, &row.endpoint)?;
        if endpoint.targets().count() == 1 {
            return Ok(());
        }
        // The row was read first, and no `up` goes to a target that was already replaced then. So
        // this can be read with no lock held.
        let in_use = instance::Entity::find()
            .select_only()
            .column(instance::Column::Target)
            .distinct()
            .filter(instance::Column::DeploymentId.eq(row.id));
        let in_use: Vec<i32> = in_use.into_tuple().all(&self.db.long_read()).await?;
        let unneeded = endpoint.unneeded(&in_use);
        if unneeded.is_empty() {
            return Ok(());
        }

        let change = self.change_app(AppId(row.app_id)).await?;
        let Some(mut row) = deployment::Entity::find_by_id(row.id)
            .one(&change.db)
            .await?
        else {
            return Ok(());
        };
        let mut endpoint: Endpoint = self.vault.open_json(cell, &row.endpoint)?;
        endpoint.forget(&unneeded);
        row.endpoint = self.vault.seal_json(cell, &endpoint);
        // The deployment's own calls may quote those secrets, and could no longer be masked.
        call::Entity::delete_many()
            .filter(call::Column::OwnerId.eq(row.id))
            .exec(&change.db)
            .await?;
        upsert::<deployment::Entity>(&change.db, vec![row], &[deployment::Column::Endpoint])
            .await?;
        change.commit().await
    }
}
