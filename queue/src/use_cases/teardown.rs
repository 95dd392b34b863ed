//! Tearing instances down.

use std::sync::Arc;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use setpiece_core::lifecycle::{self, Event};
use setpiece_core::{Error, InstanceId, Result, names};
use setpiece_store::Selection;
use utoipa::ToSchema;

use super::credentials::Awaited;
use super::filter::Filter;
use super::session::Session;
use super::view::{Instance, Subject};
use crate::command::Wait;

/// Which of an app's instances to tear down. At least one of the two is needed.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Teardown {
    /// Those with this subject.
    pub subject: Option<Subject>,
    /// Those of this deployment.
    pub deployment: Option<String>,
}

/// Tears an instance down, or tries a failed teardown again, and waits for that.
pub async fn tear_down(session: &Session, id: InstanceId, wait: Wait) -> Result<Awaited> {
    let instance = tear_down_instance(session, id, wait).await?;
    Awaited::new(session.store(), &instance, wait.goal).await
}

/// Tears down all instances of a subject or of a deployment, and waits for that.
pub async fn tear_down_many(
    session: &Session,
    app: &str,
    which: Teardown,
    wait: Wait,
) -> Result<Vec<Instance>> {
    let selection = match (&which.subject, &which.deployment) {
        (Some(subject), _) => {
            names::check("`subject.id`", &subject.id, names::label)?;
            Selection::removable()
        }
        (None, Some(_)) => Selection::open(),
        (None, None) => return Err(Error::invalid("give a `subject`, a `deployment` or both")),
    };
    let filter = Filter {
        app: Some(app.to_owned()),
        deployment: which.deployment,
        subject: which.subject.map(|subject| subject.to_string()),
        ..Filter::default()
    };
    let selection = filter.narrow(session, selection).await?;
    let mut views = Vec::new();
    for instance in tear_down_selected(session, selection, wait).await? {
        views.push(Instance::summary(session.store(), &instance).await?);
    }
    Ok(views)
}

pub(super) async fn tear_down_instance(
    session: &Session,
    id: InstanceId,
    wait: Wait,
) -> Result<Arc<lifecycle::Instance>> {
    if session.queue().role().is_embedded() {
        session.store().life_marks.unmark(id.key());
    }
    let event = Event::DownAsked {
        owner: session.queue().owner_for(wait),
        by: session.token_name(),
    };
    session
        .queue()
        .apply_event(id, session.scope(), event, wait)
        .await
}

/// Asks for all the teardowns first, and then waits for them together.
pub(super) async fn tear_down_selected(
    session: &Session,
    selection: Selection,
    wait: Wait,
) -> Result<Vec<Arc<lifecycle::Instance>>> {
    let queue = session.queue();
    let owner = queue.owner_for(wait);
    let by = session.token_name();
    let event = Event::DownAsked { owner, by };
    let asked = queue
        .apply_to_each(selection, |_| Some(event.clone()))
        .await?;
    let wait_for = async |instance: Arc<lifecycle::Instance>| {
        if wait.limit.is_zero() || wait.goal.is_met(&instance) {
            return Ok(instance);
        }
        queue.watch(instance.id, None, wait).await
    };
    let mut waits = Vec::new();
    for instance in asked {
        waits.push(wait_for(instance));
    }
    try_join_all(waits).await
}
