//! What the store keeps in memory, so that a request seldom has to read.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Instant;

use foldhash::HashMap;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use setpiece_core::recipe::Recipe;
use setpiece_core::sdk::Reply;
use setpiece_core::shared_work::{Accept, SharedWork};
use setpiece_core::{AppId, InstanceId, RecipeId, Timestamp};
use tokio::sync::Semaphore;
use uuid::Uuid;

use crate::caller::Caller;
use crate::error::Result;
use crate::model::{App, AppInfo};

/// The large replies of the downs in flight take no more memory than this together.
pub const SENDING_BYTES: usize = 64 << 20;

/// With so few expected items a cache has one shard, which can then hold the largest item.
const FEW_ITEMS: usize = 32;

pub struct Caches {
    apps: RwLock<Apps>,
    /// Many requests find their copy of an app stale at once, and one load serves them all.
    pub loading_app: tokio::sync::Mutex<()>,
    pub app_reads: SharedWork<String, Result<Option<AppInfo>>>,
    pub app_lists: SharedWork<Option<AppId>, Result<Vec<AppInfo>>>,
    pub recipes: Cache<RecipeId, Arc<Recipe>, BySize>,
    /// When this process last stored each recipe that came with a request.
    pub kept_recipes: Cache<RecipeId, Timestamp>,
    pub recipe_writes: SharedWork<RecipeId, Result<()>>,
    pub replies: Cache<InstanceId, Arc<Reply>, BySize>,
    /// The instances whose replies someone is waiting to have read.
    pub wanted_replies: Mutex<VecDeque<InstanceId>>,
    pub loading_replies: tokio::sync::Mutex<()>,
    pub loading_large_reply: tokio::sync::Mutex<()>,
    pub waiting_for_room: tokio::sync::Mutex<()>,
    /// One permit for each byte of a large reply that a `down` in flight may hold.
    pub room_to_send: Arc<Semaphore>,
    /// By the token's digest.
    pub tokens: Cache<String, CheckedToken>,
    /// When this process last tried to write each token's use.
    pub token_uses: Cache<Uuid, Timestamp>,
}

#[derive(Default)]
struct Apps {
    by_id: HashMap<AppId, Arc<App>>,
    by_name: HashMap<String, Arc<App>>,
}

#[derive(Clone)]
pub struct CheckedToken {
    pub caller: Arc<Caller>,
    pub at: Instant,
    pub is_refreshing: bool,
}

#[derive(Clone)]
pub struct BySize;

impl Weighter<RecipeId, Arc<Recipe>> for BySize {
    fn weight(&self, _: &RecipeId, recipe: &Arc<Recipe>) -> u64 {
        2 * recipe.size() as u64 + 1_024
    }
}

impl Weighter<InstanceId, Arc<Reply>> for BySize {
    fn weight(&self, _: &InstanceId, reply: &Arc<Reply>) -> u64 {
        reply.size() as u64 + 256
    }
}

impl Caches {
    pub fn new() -> Self {
        Self {
            apps: RwLock::default(),
            loading_app: Default::default(),
            app_reads: SharedWork::new(Accept::StartedLater),
            app_lists: SharedWork::new(Accept::StartedLater),
            recipes: Cache::with_weighter(FEW_ITEMS, 128 << 20, BySize),
            kept_recipes: Cache::new(1_000),
            recipe_writes: SharedWork::new(Accept::EndedLater),
            replies: Cache::with_weighter(FEW_ITEMS, 16 << 20, BySize),
            wanted_replies: Mutex::default(),
            loading_replies: Default::default(),
            loading_large_reply: Default::default(),
            waiting_for_room: Default::default(),
            room_to_send: Arc::new(Semaphore::new(SENDING_BYTES)),
            tokens: Cache::new(10_000),
            token_uses: Cache::new(10_000),
        }
    }

    pub fn app_by_id(&self, id: AppId) -> Option<Arc<App>> {
        let apps = self.apps.read().unwrap_or_else(PoisonError::into_inner);
        apps.by_id.get(&id).cloned()
    }

    pub fn app_by_name(&self, name: &str) -> Option<Arc<App>> {
        let apps = self.apps.read().unwrap_or_else(PoisonError::into_inner);
        apps.by_name.get(name).cloned()
    }

    pub fn insert_app(&self, app: &Arc<App>) {
        let mut apps = self.apps.write().unwrap_or_else(PoisonError::into_inner);
        apps.by_id.insert(app.info.id, app.clone());
        apps.by_name.insert(app.info.name.clone(), app.clone());
    }
}
