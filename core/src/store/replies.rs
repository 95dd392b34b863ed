//! The replies to `up`: at hand for a while, and otherwise read from the call log.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};

use super::Store;
use super::entity::call;
use crate::lifecycle::Instance;
use crate::sdk::{CallKind, Reply};
use crate::{Error, InstanceId, Result};

const LOADED_TOGETHER: usize = 128;

#[derive(Clone)]
struct BySize;

impl quick_cache::Weighter<InstanceId, Arc<Reply>> for BySize {
    fn weight(&self, _: &InstanceId, reply: &Arc<Reply>) -> u64 {
        reply.size() as u64 + 256
    }
}

pub(super) struct Replies {
    at_hand: quick_cache::sync::Cache<InstanceId, Arc<Reply>, BySize>,
    wanted: Mutex<VecDeque<InstanceId>>,
    loading: tokio::sync::Mutex<()>,
}

impl Default for Replies {
    fn default() -> Self {
        Self {
            at_hand: quick_cache::sync::Cache::with_weighter(32, 16 << 20, BySize),
            wanted: Mutex::default(),
            loading: Default::default(),
        }
    }
}

impl Store {
    /// Keeps a reply at hand for the caller who waits for it, and for the `down`.
    pub fn remember_reply(&self, id: InstanceId, reply: Arc<Reply>) {
        self.replies.at_hand.insert(id, reply);
    }

    pub(crate) fn forget_reply(&self, id: InstanceId) {
        self.replies.at_hand.remove(&id);
    }

    pub async fn reply(&self, instance: &Instance) -> Result<Option<Arc<Reply>>> {
        if instance.reply.is_none() {
            return Ok(None);
        }
        if let Some(reply) = self.replies.at_hand.get(&instance.id) {
            return Ok(Some(reply));
        }
        Box::pin(self.load_reply(instance.id)).await.map(Some)
    }

    /// Whoever gets to load next also loads for all who have begun to wait meanwhile.
    async fn load_reply(&self, id: InstanceId) -> Result<Arc<Reply>> {
        let wanted = || {
            self.replies
                .wanted
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        wanted().push_back(id);
        let _turn = self.replies.loading.lock().await;
        if let Some(reply) = self.replies.at_hand.get(&id) {
            return Ok(reply);
        }
        let others = std::iter::from_fn(|| wanted().pop_front()).take(LOADED_TOGETHER);
        let owners = self.is_one_of(
            call::Column::OwnerId,
            others.chain([id]).map(InstanceId::key).collect(),
        );
        let ups = call::Entity::find()
            .filter(owners)
            .filter(call::Column::Kind.eq(CallKind::Up));
        let mut own = None;
        for row in ups.all(&self.read_by_index().await?).await? {
            // Of an instance's `up` calls, at most one was answered.
            let Some((_, body)) = self
                .open_call(&row)
                .ok()
                .filter(|_| row.http_status.is_some())
            else {
                continue;
            };
            let reply = Arc::new(Reply::parse(&body));
            own = own.or_else(|| (row.owner_id == id.key()).then(|| reply.clone()));
            self.remember_reply(InstanceId::from_key(row.owner_id), reply);
        }
        own.ok_or_else(|| {
            Error::Corrupt(format!("the reply of instance {id} is missing or damaged"))
        })
    }
}
