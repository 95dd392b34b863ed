//! Looking at instances, and keeping one alive.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use setpiece_core::lifecycle::{self, Event, Status};
use setpiece_core::{Error, InstanceId, Result, limits, names};
use setpiece_store::Selection;
use utoipa::{IntoParams, ToSchema};

use super::credentials::{not_up, whole_record, with_credentials};
use super::session::Session;
use super::view::{Instance, Subject};
use crate::command::Wait;

const DEFAULT_PAGE: u32 = 50;
/// Fewer characters than this would match too many ids to be of use.
const SHORTEST_PREFIX: usize = 4;

/// Which instances a list shows.
#[derive(Default, Clone, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Only this app's.
    pub app: Option<String>,
    /// Only this deployment's. Needs `app`.
    pub deployment: Option<String>,
    /// Only those of this scenario.
    pub scenario: Option<String>,
    /// Only those with this status.
    #[param(inline)]
    pub status: Option<Status>,
    /// Only those with this subject, as `kind:id`. Needs `app`.
    pub subject: Option<String>,
    /// The id of the last item of the page before.
    #[param(value_type = Option<Uuid>)]
    pub cursor: Option<InstanceId>,
    /// How many to show.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

impl Filter {
    /// The filter of the next page, if a page of `shown` items that ends with `last` is full.
    pub fn next_page(&self, shown: usize, last: Option<InstanceId>) -> Option<Self> {
        if shown != self.limit.unwrap_or(DEFAULT_PAGE) as usize {
            return None;
        }
        Some(Self {
            cursor: last,
            ..self.clone()
        })
    }

    /// Narrows a selection to what the filter asks for and the caller may see.
    pub(super) async fn narrow(
        &self,
        session: &Session,
        mut selection: Selection,
    ) -> Result<Selection> {
        let app = session.app_of_list(self.app.as_deref()).await?;
        if app.is_none() && (self.deployment.is_some() || self.subject.is_some()) {
            return Err(Error::invalid(
                "a deployment or a subject belongs to one app: name it too",
            ));
        }
        if let (Some(app), Some(name)) = (&app, &self.deployment) {
            selection = selection.deployment(Some(app.deployment(name)?.id));
        }
        if let Some(subject) = &self.subject {
            let subject: Subject = subject.parse().map_err(Error::invalid)?;
            selection = selection.subject(Some(&subject.to_string()));
        }
        Ok(selection
            .app(app.map(|app| app.info.id))
            .scenario(self.scenario.as_deref())
            .status(self.status)
            .before(self.cursor))
    }

    pub(super) async fn page(
        &self,
        session: &Session,
        selection: Selection,
    ) -> Result<Vec<lifecycle::Instance>> {
        let selection = self.narrow(session, selection).await?;
        let limit = names::check_range(
            "`limit`",
            self.limit.unwrap_or(DEFAULT_PAGE),
            1,
            limits::PAGE,
        )?;
        Ok(session.store().instances(selection, limit.into()).await?)
    }
}

/// An instance with its credentials, once the wait is over.
pub async fn get(session: &Session, id: InstanceId, wait: Wait) -> Result<Instance> {
    let instance = session.queue().watch(id, session.scope(), wait).await?;
    with_credentials(session.store(), &instance).await
}

/// An instance without its credentials, and when its leak was dismissed, if it was.
pub async fn summary(
    session: &Session,
    id: InstanceId,
) -> Result<(Instance, Option<super::view::Time>)> {
    let instance = session.store().instance(id, session.scope()).await?;
    let view = Instance::summary(session.store(), &instance).await?;
    Ok((view, instance.leak.dismissed_at.map(Into::into)))
}

/// One page of instances without their credentials, newest first.
pub async fn list(session: &Session, filter: &Filter) -> Result<Vec<Instance>> {
    let mut views = Vec::new();
    for instance in filter.page(session, Selection::all()).await? {
        views.push(Instance::summary(session.store(), &instance).await?);
    }
    Ok(views)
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
    let instance = session.queue().watch(id, session.scope(), Wait::NO).await?;
    whole_record(session.store(), &instance, alias).await
}

/// The ids that begin with `part`, or whose short form it is. Newest first.
pub async fn ids_like(session: &Session, part: &str) -> Result<Vec<InstanceId>> {
    let part = part.trim().to_ascii_lowercase();
    if part.len() < SHORTEST_PREFIX || !part.chars().all(|c| c.is_ascii_hexdigit() || c == '-') {
        return Err(Error::invalid(format!(
            "give an instance's id, its first {SHORTEST_PREFIX} characters or more, or its short id"
        )));
    }
    Ok(session.store().ids_like(&part, session.scope()).await?)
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
