//! `leaks`.

use anyhow::Result;
use setpiece_client::Answer;
use setpiece_queue::use_cases::leaks::Leak;
use setpiece_queue::use_cases::view::Instance;

use super::down::down;
use super::ids;
use super::paging::read_pages;
use crate::args::{DownArgs, LeakCommand, ListArgs, WhichLeaks};
use crate::context::Context;
use crate::exit::{self, Code, usage};
use crate::output::{self, count};

pub async fn leaks(context: &Context, action: Option<LeakCommand>, args: ListArgs) -> Result<Code> {
    match action {
        Some(LeakCommand::Retry(which)) => {
            let args = DownArgs {
                ids: ids_of(context, which).await?,
                ..DownArgs::default()
            };
            down(context, args).await
        }
        Some(LeakCommand::Dismiss(which)) => dismiss(context, ids_of(context, which).await?).await,
        None => list(context, &args).await,
    }
}

async fn read(context: &Context, args: &ListArgs) -> Result<Vec<Answer<Leak>>> {
    let limit = args.limit.map_or(usize::MAX, |limit| limit as usize);
    read_pages(context, "leaks", args, limit, |leak: &Leak| leak.id).await
}

async fn ids_of(context: &Context, which: WhichLeaks) -> Result<Vec<String>> {
    let Some(cause) = which.cause else {
        return Ok(which.ids);
    };
    let mut ids = Vec::new();
    for leak in read(context, &ListArgs::default()).await? {
        if leak.value.cause.eq_ignore_ascii_case(cause.trim()) {
            ids.push(leak.value.id.to_string());
        }
    }
    if ids.is_empty() {
        return Err(usage(format!(
            "no leak has the cause `{cause}`; `setpiece leaks` shows each cause's id"
        )));
    }
    Ok(ids)
}

async fn dismiss(context: &Context, ids: Vec<String>) -> Result<Code> {
    let mut dismissed = Vec::new();
    for id in ids {
        let id = ids::resolve(&context.client, &id).await?;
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
    context.show_all(&read(context, args).await?, |leaks| {
        if leaks.is_empty() {
            output::print("No leaks.");
        }
        let mut groups = indexmap::IndexMap::<_, Vec<&Leak>>::new();
        for leak in leaks {
            groups.entry(&leak.cause).or_default().push(leak);
        }
        for group in groups.values() {
            print_group(group);
        }
    });
    Ok(exit::DONE)
}

/// Prints what leaks of one cause have in common, and then what it takes to find each one's rows.
fn print_group(leaks: &[&Leak]) {
    let newest = leaks[0];
    let which = match leaks {
        [only] => only.id.to_string(),
        _ => format!("--cause {}", newest.cause),
    };
    let next_step = if newest.possible_leak {
        format!("Look for the rows, remove any, then run `setpiece leaks dismiss {which}`")
    } else if newest.tearing_down {
        format!("The tries go on. Fix the cause; `setpiece leaks retry {which}` tries at once")
    } else {
        format!("Fix the cause, then run `setpiece leaks retry {which}`")
    };
    let message = newest
        .last_error
        .as_ref()
        .map(|error| error.message.clone());
    let heading = format!("{}, with {}", newest.cause, count(leaks.len(), "leak"));
    output::fields([
        ("Cause", Some(heading)),
        ("", message),
        ("Next", Some(next_step)),
    ]);

    let mut last_place = String::new();
    for leak in leaks {
        let place = format!(
            "{} on {}/{}, at {}",
            leak.scenario, leak.app, leak.deployment, leak.url
        );
        if place != last_place {
            let models = Some(leak.models.join(", "));
            output::fields([("Scenario", Some(place.clone())), ("Models", models)]);
            last_place = place;
        }
        let test_run = format!(
            "{} (short: {}), asked for at {}",
            leak.test_run_id, leak.test_run_short_id, leak.requested_at
        );
        output::fields([
            ("testRunId", Some(test_run)),
            ("  Subject", leak.subject.as_ref().map(|it| it.with_test())),
            ("  Values", Some(leak.resolved_variables.to_string())),
        ]);
    }
    output::print("");
}
