//! The transaction in which an app, or anything that it owns, is changed.

use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{ColumnTrait, DatabaseTransaction, EntityTrait, QueryFilter, QuerySelect};
use setpiece_core::{AppId, Timestamp};

use crate::database::whole;
use crate::entity::{app, lane};
use crate::error::Result;
use crate::lanes::lock_lanes;
use crate::model::app_not_found;
use crate::queue::Lane;
use crate::store::Store;

/// Changes to the same app take turns, since each holds the lock on its row.
pub struct AppChange {
    pub db: DatabaseTransaction,
    pub app: app::Model,
    pub now: Timestamp,
}

impl Store {
    pub(crate) async fn change_app(&self, id: AppId) -> Result<AppChange> {
        self.change_app_sending(id, 0).await
    }

    /// For a change that has this many bytes to send.
    pub(crate) async fn change_app_sending(&self, id: AppId, bytes: usize) -> Result<AppChange> {
        let db = self.db.begin_to_send(bytes).await?;
        let app = app::Entity::find_by_id(id.0)
            .lock_exclusive()
            .one(&db)
            .await?;
        let app = app.ok_or_else(|| app_not_found(&id.to_string()))?;
        Ok(AppChange {
            db,
            app,
            now: self.now(),
        })
    }
}

impl AppChange {
    pub fn app_id(&self) -> AppId {
        AppId(self.app.id)
    }

    /// The queue cannot write to the app's instances from now until the commit, so do this late.
    pub async fn lock_lanes(&self) -> Result<Vec<Lane>> {
        lock_lanes(&self.db, self.app_id()).await
    }

    /// Raises the revision, which tells every process that its copy of the app is stale.
    pub async fn commit(mut self) -> Result<()> {
        // Going by the clock means that a revision which a failover has lost is not used again.
        self.app.revision = std::cmp::max(self.app.revision + 1, self.now.as_millis());
        app::Entity::update(whole::<_, app::ActiveModel>(self.app.clone()))
            .exec(&self.db)
            .await?;
        self.lock_lanes().await?;
        lane::Entity::update_many()
            .col_expr(lane::Column::Revision, Expr::value(self.app.revision))
            .col_expr(
                lane::Column::Version,
                Expr::col(lane::Column::Version).add(1),
            )
            .filter(lane::Column::AppId.eq(self.app.id))
            .exec(&self.db)
            .await?;
        Ok(self.db.commit().await?)
    }
}
