//! One instance: what happened to it, and each SDK call. Nothing here reads its credentials.

use askama::Template;
use axum::Extension;
use setpiece_core::InstanceId;
use setpiece_core::lifecycle::Status;
use setpiece_core::redact::MASK;
use setpiece_queue::use_cases::calls::{self, Call};
use setpiece_queue::use_cases::leaks::{self, Leak};
use setpiece_queue::use_cases::progress::{self, PendingCall};
use setpiece_queue::use_cases::view::{Instance, Time};
use setpiece_queue::use_cases::{Session, operations};
use setpiece_store::SHOWN_CALLS;

use super::concerns::{self, Concern};
use super::format;
use super::page::{Page, Section};
use crate::extract::Path;
use crate::problem::Result;

#[derive(Template)]
#[template(path = "instance.html")]
struct Timeline {
    instance: Instance,
    steps: Vec<Step>,
    pending: Option<PendingCall>,
    has_more_calls: bool,
    leak: Option<Leak>,
    /// Why it may not be moving on.
    concerns: Vec<Concern>,
    is_in_use: bool,
    session: Session,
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
    let progress = progress::of(&session, id).await?;
    let instance = progress.instance;
    let calls = calls::of_instance(&session, id).await?;
    let mut leak = None;
    if instance.leaked_at.is_some() {
        leak = Some(leaks::get(&session, id).await?);
    }
    let is_live = matches!(instance.status, Status::Requested | Status::UpSuccess);
    let is_overdue = is_live && instance.expires_at.as_ref().is_some_and(format::is_past);
    let mut concerns = Vec::new();
    if is_overdue || progress.pending.is_some() {
        concerns = concerns::of_processes(&operations::status(&session, None).await?);
    }
    let timeline = Timeline {
        has_more_calls: calls.len() as u64 == SHOWN_CALLS,
        steps: steps(&instance, progress.dismissed_at, calls),
        pending: progress.pending,
        is_in_use: is_live && instance.down_requested_at.is_none(),
        instance,
        leak,
        concerns,
        session,
    };
    let title = format!("Instance {}", format::short(&id));
    Page::new(Section::Instances, &title, &timeline)
}

/// They are added in the order of cause and result, which the stable sort keeps within a millisecond.
fn steps(instance: &Instance, dismissed_at: Option<Time>, calls: Vec<Call>) -> Vec<Step> {
    let (downs, others): (Vec<_>, Vec<_>) = calls.into_iter().partition(|it| it.action == "down");
    let mut steps = Vec::new();
    let requested = by("Requested", &instance.requested_by);
    steps.extend(milestone(Some(instance.requested_at), &requested, "plain"));
    let has_up_call = others.iter().any(|call| call.action == "up");
    steps.extend(others.into_iter().map(call_step));
    steps.extend(match &instance.up_error {
        Some(error) if error.code == "worker_lost" && !has_up_call => milestone(
            instance.up_at,
            "Up failed: its worker stopped during the call, so the call has no record",
            "bad",
        ),
        Some(error) => milestone(instance.up_at, &format!("Up failed: {}", error.code), "bad"),
        None => milestone(instance.up_at, "Ready", "good"),
    });
    steps.extend(milestone(instance.expired_at, "Expired", "warn"));

    // A retry after the teardown was given up moves the time at which it was asked for.
    let asked_at = instance.down_requested_at;
    let is_retry = downs.first().zip(asked_at).is_some_and(|(first, asked)| {
        (asked.0 - first.started_at.0).num_milliseconds() > first.duration_ms as i64 + 1
    });
    let asked = if is_retry {
        "Teardown asked for again".into()
    } else {
        by("Teardown asked for", &instance.torn_down_by)
    };
    steps.extend(milestone(asked_at, &asked, "plain"));
    let ending = ending(instance, !downs.is_empty());
    steps.extend(downs.into_iter().map(call_step));
    steps.extend(ending);
    steps.extend(milestone(instance.leaked_at, "Listed as a leak", "warn"));
    steps.extend(milestone(dismissed_at, "Leak dismissed", "plain"));
    steps.sort_by_key(|step| step.at.0);
    steps
}

fn ending(instance: &Instance, has_sent_down: bool) -> Option<Step> {
    let is_forgotten = instance
        .last_error
        .as_ref()
        .is_some_and(|it| it.code == "forgotten");
    let (title, tone) = match instance.status {
        Status::DownSuccess if is_forgotten => {
            ("Forgotten, since its deployment was reset", "plain")
        }
        Status::DownSuccess if has_sent_down => ("Torn down", "good"),
        Status::DownSuccess => ("Closed, with nothing to remove", "plain"),
        Status::DownFailed if has_sent_down => ("Teardown given up", "bad"),
        Status::DownFailed => (
            "No teardown was sent, since there is no token for one",
            "bad",
        ),
        _ => return None,
    };
    // One whose `up` failed was finished before its teardown was asked for.
    let finished = instance.finished_at?.0;
    let asked = instance.down_requested_at.map_or(finished, |time| time.0);
    milestone(Some(Time(finished.max(asked))), title, tone)
}

fn by(what: &str, token: &Option<String>) -> String {
    match token {
        Some(name) => format!("{what} by {name}"),
        None => what.to_owned(),
    }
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

fn call_step(mut call: Call) -> Step {
    // The call log masks what looks like a credential. These parts are the caller's, whatever they hold.
    for document in [&mut call.request, &mut call.response] {
        for part in ["auth", "refs"] {
            if let Some(value) = document.get_mut(part) {
                *value = MASK.into();
            }
        }
    }
    Step {
        at: call.started_at,
        title: call.action.clone(),
        tone: if call.error.is_some() {
            "bad"
        } else {
            "accent"
        },
        call: Some(call),
    }
}
