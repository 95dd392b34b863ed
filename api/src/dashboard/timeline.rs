//! One instance: what happened to it, and each SDK call. Nothing here reads its credentials.

use askama::Template;
use axum::Extension;
use setpiece_core::InstanceId;
use setpiece_core::lifecycle::{self, Status};
use setpiece_core::redact::MASK;

use super::format;
use super::page::{Page, Section};
use crate::access::Session;
use crate::extract::Path;
use crate::problem::Result;
use crate::routes::instances::{self, Call};
use crate::routes::leaks::{self, Leak};
use crate::view::{Instance, Time};

#[derive(Template)]
#[template(path = "instance.html")]
struct Timeline {
    instance: Instance,
    steps: Vec<Step>,
    leak: Option<Leak>,
    can_tear_down: bool,
    is_admin: bool,
}

struct Step {
    at: Time,
    title: String,
    tone: &'static str,
    call: Option<Call>,
}

pub async fn show(
    Extension(session): Extension<Session>,
    Path(id): Path<InstanceId>,
) -> Result<Page> {
    let stored = session.store().instance(id, session.scope()).await?;
    let calls = instances::instance_calls(session.clone(), Path(id))
        .await?
        .0;
    let timeline = Timeline {
        instance: Instance::summary(session.store(), &stored).await?,
        steps: steps(&stored, calls),
        leak: if stored.leaked_at.is_some() {
            Some(leaks::leak(&session, &stored).await?)
        } else {
            None
        },
        can_tear_down: stored.is_live() && stored.down_asked_at.is_none(),
        is_admin: session.scope().is_none(),
    };
    Page::new(
        Section::Instances,
        &format!("Instance {}", format::short(&id)),
        &timeline,
    )
}

fn steps(instance: &lifecycle::Instance, calls: Vec<Call>) -> Vec<Step> {
    let ending = match instance.status {
        Status::DownSuccess => ("Torn down", "good"),
        Status::DownFailed => ("Teardown given up", "bad"),
        _ => ("Failed", "bad"),
    };
    let is_sound = instance.is_live() || instance.error_code.is_none();
    let milestone = |(at, (title, tone)): (Option<i64>, (&str, &'static str))| {
        Some(Step {
            at: at?.into(),
            title: title.into(),
            tone,
            call: None,
        })
    };
    let causes = [
        (Some(instance.requested_at), ("Requested", "plain")),
        (instance.expired_at, ("Expired", "warn")),
        (instance.down_asked_at, ("Teardown asked for", "plain")),
    ];
    let results = [
        (
            instance.up_at,
            if is_sound {
                ("Ready", "good")
            } else {
                ("Up ended", "plain")
            },
        ),
        (instance.finished_at, ending),
        (instance.leaked_at, ("Listed as a leak", "warn")),
        (instance.dismissed_at, ("Leak dismissed", "plain")),
    ];
    let calls = calls.into_iter().map(|call| Step {
        at: call.started_at,
        title: call.action.clone(),
        tone: if call.error.is_some() {
            "bad"
        } else {
            "accent"
        },
        call: Some(without_handed_over(call)),
    });
    let mut steps: Vec<_> = causes
        .into_iter()
        .filter_map(milestone)
        .chain(calls)
        .chain(results.into_iter().filter_map(milestone))
        .collect();
    // Stable, so within one millisecond a call stays between its cause and its result.
    steps.sort_by_key(|step| step.at.0);
    steps
}

/// The call log masks what looks like a credential. These parts are for the instance's caller, whatever they hold.
fn without_handed_over(mut call: Call) -> Call {
    for document in [&mut call.request, &mut call.response] {
        for part in ["auth", "refs"] {
            if let Some(value) = document.get_mut(part) {
                *value = MASK.into();
            }
        }
    }
    call
}
