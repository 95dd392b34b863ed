//! The replies to `up`. They are kept in memory for a while, and otherwise read from the call log.

use std::sync::{Arc, PoisonError};

use sea_orm::sea_query::{Expr, ExprTrait, Func};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use setpiece_core::InstanceId;
use setpiece_core::lifecycle::Instance;
use setpiece_core::sdk::{CallKind, Reply};
use tokio::sync::OwnedSemaphorePermit;

use crate::caches::SENDING_BYTES;
use crate::entity::call::{Column, Entity, Model};
use crate::error::{Result, corrupt};
use crate::store::Store;

/// Up to this many replies are read in one statement, if each is no larger than `SMALL_BYTES`.
const LOADED_TOGETHER: usize = 128;
const SMALL_BYTES: i32 = 32 << 10;

/// A reply that is being sent in a `down`.
pub struct HeldReply {
    /// The reply itself.
    pub reply: Arc<Reply>,
    _room: Option<OwnedSemaphorePermit>,
}

impl Store {
    /// Keeps a reply in memory for the caller who waits for it, and for the `down`.
    pub fn remember_reply(&self, id: InstanceId, reply: Arc<Reply>) {
        self.caches.replies.insert(id, reply);
    }

    /// Frees the memory of a reply that is no longer needed.
    pub fn forget_reply(&self, id: InstanceId) {
        self.caches.replies.remove(&id);
    }

    /// What the endpoint answered to the instance's `up`, if it has.
    pub async fn reply(&self, instance: &Instance) -> Result<Option<Arc<Reply>>> {
        let Some(stored) = instance.reply else {
            return Ok(None);
        };
        if let Some(reply) = self.reply_at_hand(instance.id).await? {
            return Ok(Some(reply));
        }
        Ok(Some(
            Box::pin(self.load_one_reply(instance.id, stored.call)).await?,
        ))
    }

    /// The same for a `down`. If the reply is large and not in memory, this waits for room.
    pub async fn reply_to_send(&self, instance: &Instance) -> Result<HeldReply> {
        let Some(stored) = instance.reply else {
            if !instance.origin.down_by_id {
                return Err(corrupt("a teardown has no reply to send"));
            }
            let reply = Arc::new(Reply::none());
            return Ok(HeldReply { reply, _room: None });
        };
        if let Some(reply) = self.reply_at_hand(instance.id).await? {
            return Ok(HeldReply { reply, _room: None });
        }
        // The size is known only after reading, so the next one is not read until this one has room.
        let _turn = self.caches.waiting_for_room.lock().await;
        let reply = Box::pin(self.load_one_reply(instance.id, stored.call)).await?;
        let bytes = reply.size().min(SENDING_BYTES) as u32;
        let room = self
            .caches
            .room_to_send
            .clone()
            .acquire_many_owned(bytes)
            .await;
        Ok(HeldReply {
            reply,
            _room: room.ok(),
        })
    }

    /// The reply, if it is in memory or small.
    async fn reply_at_hand(&self, id: InstanceId) -> Result<Option<Arc<Reply>>> {
        match self.caches.replies.get(&id) {
            Some(reply) => Ok(Some(reply)),
            None => Box::pin(self.load_small_replies(id)).await,
        }
    }

    /// Gives `None` for a row that cannot be read. Whoever needs that reply gets the error.
    pub(crate) fn remember_stored_reply(&self, row: &Model) -> Option<Arc<Reply>> {
        let id = InstanceId::from_key(row.owner_id);
        if let Some(reply) = self.caches.replies.get(&id) {
            return Some(reply);
        }
        let (_, body) = self.open_call(row).ok()?;
        let reply = Arc::new(Reply::parse(&body));
        self.remember_reply(id, reply.clone());
        Some(reply)
    }

    /// Whoever gets to read next also reads for all who have begun to wait meanwhile.
    async fn load_small_replies(&self, id: InstanceId) -> Result<Option<Arc<Reply>>> {
        let wanted = || {
            self.caches
                .wanted_replies
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        wanted().push_back(id);
        let _turn = self.caches.loading_replies.lock().await;
        if let Some(reply) = self.caches.replies.get(&id) {
            return Ok(Some(reply));
        }
        let mut owners = vec![id.key()];
        while owners.len() < LOADED_TOGETHER
            && let Some(other) = wanted().pop_front()
        {
            owners.push(other.key());
        }
        // Of an instance's `up` calls, at most one was answered.
        let replies = Entity::find()
            .filter(self.db.is_one_of(Column::OwnerId, owners))
            .filter(Column::Kind.eq(CallKind::Up as i16))
            .filter(Column::HttpStatus.is_not_null())
            .filter(
                Func::cust("length")
                    .arg(Expr::col(Column::Outcome))
                    .lte(SMALL_BYTES),
            );
        let mut own = None;
        for row in replies.all(&self.db.read()).await? {
            let reply = self.remember_stored_reply(&row);
            if row.owner_id == id.key() {
                own = reply;
            }
        }
        Ok(own)
    }

    /// Large replies are read one at a time, which bounds the memory that reading takes.
    async fn load_one_reply(&self, id: InstanceId, number: i64) -> Result<Arc<Reply>> {
        let _turn = self.caches.loading_large_reply.lock().await;
        let row = Entity::find_by_id((id.key(), number))
            .one(&self.db.long_read())
            .await?;
        let reply = row.and_then(|row| self.remember_stored_reply(&row));
        reply.ok_or_else(|| corrupt(format!("the reply of instance {id} is missing or damaged")))
    }
}
