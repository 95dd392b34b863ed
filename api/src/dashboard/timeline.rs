//! One instance: what happened to it, and each SDK call. Nothing here reads its credentials.

use askama::Template;
use axum::Extension;
use setpiece_core::InstanceId;
use setpiece_core::lifecycle::Status;
use setpiece_core::redact::MASK;
use setpiece_queue::use_cases::Session;
use setpiece_queue::use_cases::calls::{self, Call};
use setpiece_queue::use_cases::leaks::{self, Leak};
use setpiece_queue::use_cases::progress::{self, Progress};
use setpiece_queue::use_cases::view::{Instance, Time};

use super::format;
use super::page::{Page, Section};
use crate::extract::Path;
use crate::problem::Result;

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
    let Progress {
        instance,
        dismissed_at,
        ..
    } = progress::of(&session, id).await?;
    let calls = calls::of_instance(&session, id).await?;
    let mut leak = None;
    if instance.leaked_at.is_some() {
        leak = Some(leaks::get(&session, id).await?);
    }
    let timeline = Timeline {
        steps: steps(&instance, dismissed_at, calls),
        can_tear_down: is_live(&instance) && instance.down_requested_at.is_none(),
        instance,
        leak,
        is_admin: session.is_admin(),
    };
    Page::new(
        Section::Instances,
        &format!("Instance {}", format::short(&id)),
        &timeline,
    )
}

fn is_live(instance: &Instance) -> bool {
    matches!(instance.status, Status::Requested | Status::UpSuccess)
}

fn steps(instance: &Instance, dismissed_at: Option<Time>, calls: Vec<Call>) -> Vec<Step> {
    let mut steps = Vec::new();
    steps.extend(milestone(Some(instance.requested_at), "Requested", "plain"));
    steps.extend(milestone(instance.expired_at, "Expired", "warn"));
    steps.extend(milestone(
        instance.down_requested_at,
        "Teardown asked for",
        "plain",
    ));
    for call in calls {
        steps.push(Step {
            at: call.started_at,
            title: call.action.clone(),
            tone: if call.error.is_some() {
                "bad"
            } else {
                "accent"
            },
            call: Some(without_handed_over(call)),
        });
    }
    if is_live(instance) || instance.last_error.is_none() {
        steps.extend(milestone(instance.up_at, "Ready", "good"));
    } else {
        steps.extend(milestone(instance.up_at, "Up ended", "plain"));
    }
    steps.extend(match instance.status {
        Status::DownSuccess => milestone(instance.finished_at, "Torn down", "good"),
        Status::DownFailed => milestone(instance.finished_at, "Teardown given up", "bad"),
        _ => milestone(instance.finished_at, "Failed", "bad"),
    });
    steps.extend(milestone(instance.leaked_at, "Listed as a leak", "warn"));
    steps.extend(milestone(dismissed_at, "Leak dismissed", "plain"));
    // The sort is stable, so within one millisecond a call stays between its cause and its result.
    steps.sort_by_key(|step| step.at.0);
    steps
}

/// A step for something that has happened, if it has.
fn milestone(at: Option<Time>, title: &str, tone: &'static str) -> Option<Step> {
    Some(Step {
        at: at?,
        title: title.into(),
        tone,
        call: None,
    })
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
