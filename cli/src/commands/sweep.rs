//! `sweep`.

use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::ProgressBar;
use setpiece_client::{AppDatabase, Client, TEARDOWN_WAIT, remove_abandoned};
use setpiece_queue::use_cases::operations::Status;
use setpiece_scheduler::Sweep;

use crate::context::Context;
use crate::exit::{self, Code};
use crate::output::{self, count};

/// A process or run that `awaits_recovery` tells of has been taken for dead by then, with the
/// default heartbeat time-out.
const RECOVERY_WAIT: Duration = Duration::from_secs(135);
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub async fn sweep(context: &Context) -> Result<Code> {
    let client = &context.client;
    let spinner = output::spinner("Sweeping");
    let before: Status = client.get(&[&"status"]).value().await?;
    let swept = client.post(&[&"sweep"]).send::<Sweep>().await?;
    let after = wait_for_teardowns(client, &spinner).await?;
    drop(spinner);
    // A mistake in the project file must not keep the home's own teardowns from being reported.
    if let Err(error) = sweep_journal(context).await {
        output::warn(format_args!("the app's database was not swept: {error}"));
    }

    context.show(&swept, |swept| {
        output::print(format_args!(
            "Expired {}, retried {}, pruned {}.",
            count(after.expired_total - before.expired_total, "instance"),
            count(swept.retried, "teardown"),
            count(swept.pruned, "old instance")
        ));
    });
    let mut code = exit::DONE;
    if after.teardowns > 0 {
        output::note(format_args!(
            "error: {} did not succeed within 30 s, and will stay queued; `setpiece ls` shows which",
            count(after.teardowns, "teardown")
        ));
        code = exit::FAILED;
    }
    if after.leaks > before.leaks {
        output::note(format_args!(
            "error: there is data that cannot be removed ({}); see `setpiece leaks`",
            count(after.leaks - before.leaks, "new leak")
        ));
        code = exit::FAILED;
    }
    Ok(code)
}

/// The journal also has the instances of homes that no longer exist.
async fn sweep_journal(context: &Context) -> Result<()> {
    let project = context.project()?;
    if project.url()?.is_none()
        && let Some(named) = AppDatabase::named(None, project)?
    {
        remove_abandoned(&context.client, &named.connect().await?).await?;
    }
    Ok(())
}

/// Returns the status when no teardown is left, or when none has ended for a while.
async fn wait_for_teardowns(client: &Client, spinner: &ProgressBar) -> Result<Status> {
    let started = Instant::now();
    let mut last_progress = started;
    let mut fewest_teardowns = i64::MAX;
    loop {
        let status: Status = client.get(&[&"status"]).value().await?;
        // A process that turns out to be dead adds teardowns, so waiting for that is progress too.
        let is_recovering = status.awaits_recovery && started.elapsed() < RECOVERY_WAIT;
        if status.teardowns < fewest_teardowns || is_recovering {
            fewest_teardowns = status.teardowns;
            last_progress = Instant::now();
        }
        let is_done = status.teardowns == 0 && !status.awaits_recovery;
        if is_done || last_progress.elapsed() > TEARDOWN_WAIT {
            return Ok(status);
        }

        if status.teardowns > 0 {
            let teardowns = count(status.teardowns, "teardown");
            spinner.set_message(format!("Sweeping: {teardowns} to go"));
        } else {
            spinner.set_message("Making sure that a quiet process is dead");
        }
        // Most sweeps end at once, so the pauses begin short.
        let pause = (started.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        tokio::time::sleep(pause).await;
    }
}
