//! `leaks`.

use anyhow::Result;
use setpiece_core::InstanceId;
use setpiece_queue::use_cases::leaks::Leak;
use setpiece_queue::use_cases::view::Instance;

use super::down::down;
use super::paging::read_pages;
use crate::args::{DownArgs, LeakCommand, ListArgs};
use crate::context::Context;
use crate::exit::{self, Code};
use crate::output::{self, count};

pub async fn leaks(context: &Context, action: Option<LeakCommand>, args: ListArgs) -> Result<Code> {
    match action {
        Some(LeakCommand::Retry { ids }) => retry(context, ids).await,
        Some(LeakCommand::Dismiss { ids }) => dismiss(context, ids).await,
        None => list(context, &args).await,
    }
}

async fn retry(context: &Context, ids: Vec<InstanceId>) -> Result<Code> {
    let args = DownArgs {
        ids,
        subject: None,
        deployment: None,
        no_wait: false,
    };
    down(context, args).await
}

async fn dismiss(context: &Context, ids: Vec<InstanceId>) -> Result<Code> {
    let mut dismissed = Vec::new();
    for id in ids {
        let call = context.client.post(&[&"leaks", &id, &"dismiss"]);
        dismissed.push(call.send::<Instance>().await?);
    }
    context.show_all(&dismissed, |dismissed| {
        let leaks = count(dismissed.len(), "leak");
        output::print(format_args!("Dismissed {leaks}."));
    });
    Ok(exit::DONE)
}

async fn list(context: &Context, args: &ListArgs) -> Result<Code> {
    let limit = args.limit.map_or(usize::MAX, |limit| limit as usize);
    let leaks = read_pages(context, "leaks", args, limit, |leak: &Leak| leak.id).await?;
    context.show_all(&leaks, |leaks| {
        if leaks.is_empty() {
            output::print("No leaks.");
        }
        for leak in leaks {
            print_leak(leak);
        }
    });
    Ok(exit::DONE)
}

fn print_leak(leak: &Leak) {
    let id = leak.id;
    let test_run = format!("{} (short: {})", leak.test_run_id, leak.test_run_short_id);
    let scenario = format!(
        "{} on {}/{}, at {}",
        leak.scenario, leak.app, leak.deployment, leak.url
    );
    let cause = leak.last_error.as_ref().map(|error| error.message.clone());
    let next_step = if leak.possible_leak {
        format!("Look for its rows, remove any, then run `setpiece leaks dismiss {id}`")
    } else if leak.tearing_down {
        format!("The tries go on. Fix the cause; `setpiece leaks retry {id}` tries at once")
    } else {
        format!("Fix the cause, then run `setpiece leaks retry {id}`")
    };
    output::fields([
        ("testRunId", Some(test_run)),
        ("Scenario", Some(scenario)),
        ("Subject", leak.subject.as_ref().map(ToString::to_string)),
        ("Requested", Some(leak.requested_at.to_string())),
        ("Models", Some(leak.models.join(", "))),
        ("Values", Some(leak.resolved_variables.to_string())),
        ("Cause", cause),
        ("Next", Some(next_step)),
    ]);
    output::print("");
}
