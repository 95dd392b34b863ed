//! `leaks`.

use anyhow::Result;
use setpiece_api::routes::leaks::Leak;
use setpiece_api::view::Instance;

use super::instances;
use crate::args::{DownArgs, LeakCommand, ListArgs};
use crate::context::Context;
use crate::exit::{self, Code};
use crate::output;

pub async fn leaks(context: &Context, action: Option<LeakCommand>, list: ListArgs) -> Result<Code> {
    match action {
        Some(LeakCommand::Retry { ids }) => {
            return instances::down(
                context,
                DownArgs {
                    ids,
                    subject: None,
                    deployment: None,
                    no_wait: false,
                },
            )
            .await;
        }
        Some(LeakCommand::Dismiss { ids }) => {
            let mut dismissed = Vec::new();
            for id in ids {
                dismissed.push(
                    context
                        .client
                        .post(&[&"leaks", &id, &"dismiss"])
                        .send::<Instance>()
                        .await?,
                );
            }
            context.show_all(&dismissed, |dismissed| {
                output::print(format_args!(
                    "Dismissed {}.",
                    output::count(dismissed.len(), "leak")
                ))
            });
        }
        None => {
            let leaks = instances::pages::<Leak>(
                context,
                "leaks",
                &list,
                list.limit.map_or(usize::MAX, |limit| limit as usize),
                |leak| leak.id,
            )
            .await?;
            context.show_all(&leaks, |leaks| {
                if leaks.is_empty() {
                    output::print("No leaks.")
                } else {
                    leaks.into_iter().for_each(describe)
                }
            });
        }
    }
    Ok(exit::DONE)
}

fn describe(leak: &Leak) {
    let next = if leak.possible_leak {
        format!(
            "Look for its rows, remove any, then run `setpiece leaks dismiss {}`",
            leak.id
        )
    } else {
        format!("Fix the cause, then run `setpiece leaks retry {}`", leak.id)
    };
    output::fields([
        (
            "testRunId",
            Some(format!(
                "{} (short: {})",
                leak.test_run_id, leak.test_run_short_id
            )),
        ),
        (
            "Scenario",
            Some(format!(
                "{} on {}/{}, at {}",
                leak.scenario, leak.app, leak.deployment, leak.url
            )),
        ),
        ("Subject", leak.subject.as_ref().map(ToString::to_string)),
        ("Requested", Some(leak.requested_at.to_string())),
        ("Models", Some(leak.models.join(", "))),
        ("Values", Some(leak.resolved_variables.to_string())),
        (
            "Cause",
            leak.last_error.as_ref().map(|error| error.message.clone()),
        ),
        ("Next", Some(next)),
    ]);
    output::print("");
}
