//! Which troubles have been posted, and whose turn it is to post the next.

use std::time::Duration;

use sea_orm::sea_query::{Expr, ExprTrait, OnConflict, Query};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect};
use setpiece_core::Timestamp;
use setpiece_core::lifecycle::Instance;
use uuid::Uuid;

use crate::database::{upsert, whole};
use crate::entity::{instance, next_notification, notified};
use crate::error::Result;
use crate::selection::Selection;
use crate::store::Store;

/// No turn is put off for longer. One that seems to be was set before the clock stepped back.
pub const LONGEST_NOTIFICATION_PAUSE: Duration = Duration::from_mins(5);

/// What a notification can be about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(i16)]
pub enum TroubleKind {
    /// An instance that is listed as a leak.
    Leak = 0,
    /// An instance whose teardown has failed, and is still being tried.
    FailingTeardown = 1,
    /// A warm pool that has stopped.
    StoppedPool = 2,
    /// A breaker that is open.
    OpenBreaker = 3,
}

impl Store {
    /// Takes the turn to post for this long, unless another process has it or it is too early.
    pub async fn take_notification_turn(&self, length: Duration) -> Result<bool> {
        use next_notification::{ActiveModel, Column, Entity};
        let now = self.now();
        let stored = || Expr::col((Entity, Column::DueAt));
        let is_due = stored()
            .lte(now.as_millis())
            .or(stored().gt((now + 2 * LONGEST_NOTIFICATION_PAUSE).as_millis()));
        let if_due = OnConflict::column(Column::Id)
            .update_column(Column::DueAt)
            .action_and_where(is_due)
            .to_owned();
        let written = Entity::insert(whole::<_, ActiveModel>(next_turn(now + length)))
            .on_conflict(if_due)
            .exec_without_returning(&self.db.write())
            .await?;
        Ok(written == 1)
    }

    /// Ends a turn. Any process may take the next after this pause.
    pub async fn end_notification_turn(&self, pause: Duration) -> Result<()> {
        use next_notification::{Column, Entity};
        let row = next_turn(self.now() + pause);
        upsert::<Entity>(&self.db.write(), vec![row], &[Column::DueAt]).await
    }

    /// Up to `limit` of the instances in this trouble that have not been posted. Those that are
    /// out of it are forgotten, so that they are posted if it comes back.
    pub async fn unposted_instances(
        &self,
        kind: TroubleKind,
        in_trouble: Selection,
        limit: u64,
    ) -> Result<Vec<Instance>> {
        let is_same = Expr::col((notified::Entity, notified::Column::About))
            .equals((instance::Entity, instance::Column::Id));
        let of_kind = notified::Column::Kind.eq(kind as i16);
        let still_in_trouble = Query::select()
            .expr(Expr::cust("1"))
            .from(instance::Entity)
            .cond_where(in_trouble.clone().and(is_same.clone()).0)
            .take();
        notified::Entity::delete_many()
            .filter(of_kind.clone())
            .filter(Expr::exists(still_in_trouble).not())
            .exec(&self.db.write())
            .await?;
        let posted = Query::select()
            .expr(Expr::cust("1"))
            .from(notified::Entity)
            .and_where(of_kind.and(is_same))
            .take();
        self.instances(in_trouble.and(Expr::exists(posted).not()), limit)
            .await
    }

    /// Which of `current` have not been posted. Any others of this kind are forgotten.
    pub async fn unposted(&self, kind: TroubleKind, mut current: Vec<Uuid>) -> Result<Vec<Uuid>> {
        use notified::{Column, Entity};
        let of_kind = Column::Kind.eq(kind as i16);
        let select = Entity::find().select_only().column(Column::About);
        let select = select.filter(of_kind.clone()).into_tuple();
        let posted: Vec<Uuid> = select.all(&self.db.read()).await?;
        for ended in posted.iter().filter(|id| !current.contains(id)) {
            Entity::delete_many()
                .filter(of_kind.clone().and(Column::About.eq(*ended)))
                .exec(&self.db.write())
                .await?;
        }
        current.retain(|id| !posted.contains(id));
        Ok(current)
    }

    /// Notes that these troubles have been posted.
    pub async fn mark_posted(&self, troubles: Vec<(TroubleKind, Uuid)>) -> Result<()> {
        use notified::{Column, Entity, Model};
        let mut rows = Vec::new();
        for (kind, about) in troubles {
            let kind = kind as i16;
            rows.push(Model { kind, about });
        }
        upsert::<Entity>(&self.db.write(), rows, &[Column::Kind]).await
    }
}

fn next_turn(due_at: Timestamp) -> next_notification::Model {
    next_notification::Model {
        id: 0,
        due_at: due_at.as_millis(),
    }
}
