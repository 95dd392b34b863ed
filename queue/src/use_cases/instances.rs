//! Looking at instances, and keeping one alive.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use setpiece_core::lifecycle::Event;
use setpiece_core::{Error, InstanceId, Result, limits, names};
use setpiece_store::Selection;
use utoipa::ToSchema;

use super::credentials::{not_up, whole_record, with_credentials};
pub use super::filter::{Filter, Neighbours, Step};
use super::session::Session;
use super::view::Instance;
use crate::command::Wait;

/// Fewer characters than this would match too many ids to be of use.
const SHORTEST_PREFIX: usize = 4;

/// An instance with its credentials, once the wait is over. A read token gets it without them.
pub async fn get(session: &Session, id: InstanceId, wait: Wait) -> Result<Instance> {
    let instance = session.queue().watch(id, session.scope(), wait).await?;
    if session.is_read_only() {
        return Instance::summary(session.store(), &instance).await;
    }
    with_credentials(session.store(), &instance).await
}

/// One page of instances without their credentials, newest first.
pub async fn list(session: &Session, filter: &Filter) -> Result<Vec<Instance>> {
    let mut views = Vec::new();
    for instance in filter.page(session, Selection::all()).await? {
        views.push(Instance::summary(session.store(), &instance).await?);
    }
    Ok(views)
}

/// The pages beside one that `list` has given.
pub async fn neighbours(
    session: &Session,
    filter: &Filter,
    page: &[Instance],
) -> Result<Neighbours> {
    let last = page.last().map(|last| last.id);
    filter
        .neighbours(session, Selection::all(), page.len(), last)
        .await
}

/// Notes that the run which uses an instance is alive.
pub async fn heartbeat(session: &Session, id: InstanceId) -> Result<Instance> {
    let queue = session.queue();
    let instance = if session.store().life_marks.has_marked(id.key()) {
        // The mark already shows that the run is alive, so nothing has to be written.
        queue.watch(id, session.scope(), Wait::NO).await?
    } else {
        queue
            .apply_event(id, session.scope(), Event::Heartbeat, Wait::NO)
            .await?
    };
    Instance::summary(session.store(), &instance).await
}

/// One record of an instance: its row, over the values that the recipe sent for it.
pub async fn record(session: &Session, id: InstanceId, alias: String) -> Result<Box<RawValue>> {
    session.refuse_read_only()?;
    let instance = session.queue().watch(id, session.scope(), Wait::NO).await?;
    whole_record(session.store(), &instance, alias).await
}

/// The ids that begin with `part`, or whose short form it is. Newest first.
pub async fn ids_like(session: &Session, part: &str) -> Result<Vec<InstanceId>> {
    let part = part.trim().to_ascii_lowercase();
    if !is_part_of_id(&part) {
        return Err(Error::invalid(format!(
            "give an instance's id, its first {SHORTEST_PREFIX} characters or more, or its short id"
        )));
    }
    Ok(session.store().ids_like(&part, session.scope()).await?)
}

pub(super) fn is_part_of_id(text: &str) -> bool {
    text.len() >= SHORTEST_PREFIX && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}

/// A new lifetime for an instance that is up.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Lifetime {
    /// How long it lives from now on.
    #[schema(minimum = 1, maximum = 2_592_000)]
    pub ttl_seconds: u32,
    /// It stays for that long even if its heartbeats stop.
    #[serde(default)]
    pub keep: bool,
}

/// Gives an instance that is up a new lifetime.
pub async fn extend(session: &Session, id: InstanceId, lifetime: Lifetime) -> Result<Instance> {
    let seconds = names::check_range("`ttlSeconds`", lifetime.ttl_seconds, 1, limits::TTL_SECONDS)?;
    let store = session.store();
    let event = Event::Extend {
        until: store.now() + Duration::from_secs(seconds.into()),
        ends_heartbeats: lifetime.keep,
    };
    let instance = session
        .queue()
        .apply_event(id, session.scope(), event, Wait::NO)
        .await?;
    if !instance.is_up() || instance.request.pooled {
        return Err(not_up(&instance));
    }
    if lifetime.keep {
        store.life_marks.unmark(id.key());
    }
    Instance::summary(store, &instance).await
}

/// The test that has taken an instance.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TakenBy {
    /// It becomes the `test` of the instance's subject.
    pub test: String,
}

/// Notes which test has taken an instance that was made ahead of it.
pub async fn name_test(session: &Session, id: InstanceId, taken: TakenBy) -> Result<Instance> {
    names::check("`test`", &taken.test, names::label)?;
    let event = Event::TakenBy(taken.test);
    let instance = session
        .queue()
        .apply_event(id, session.scope(), event, Wait::NO)
        .await?;
    Instance::summary(session.store(), &instance).await
}
