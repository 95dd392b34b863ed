//! `sweep`.

use std::time::{Duration, Instant};

use anyhow::Result;
use setpiece_api::routes::operations::{Status, Sweep};

use crate::context::Context;
use crate::exit::{self, Code};
use crate::lifecycle::TEARDOWN_WAIT;
use crate::output::{self, count};

/// Long enough to be sure that a quiet run is dead, with the default heartbeat time-out.
const RECOVERY_WAIT: Duration = Duration::from_secs(45);

pub async fn sweep(context: &Context) -> Result<Code> {
    let client = &context.client;
    let spinner = output::spinner("Sweeping");
    let before: Status = client.get(&[&"status"]).value().await?;
    let swept = client.post(&[&"sweep"]).send::<Sweep>().await?;
    let started = Instant::now();
    let (mut fewest, mut progressed) = (i64::MAX, started);
    let status = loop {
        let status: Status = client.get(&[&"status"]).value().await?;
        if status.teardowns < fewest
            || (status.awaits_recovery && started.elapsed() < RECOVERY_WAIT)
        {
            (fewest, progressed) = (status.teardowns, Instant::now());
        }
        if (status.teardowns == 0 && !status.awaits_recovery)
            || progressed.elapsed() > TEARDOWN_WAIT
        {
            break status;
        }
        spinner.set_message(if status.teardowns > 0 {
            format!("Sweeping: {} to go", count(status.teardowns, "teardown"))
        } else {
            "Making sure that a quiet process is dead".into()
        });
        tokio::time::sleep(
            (started.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(250)),
        )
        .await;
    };
    drop(spinner);

    context.show(&swept, |swept| {
        output::print(format_args!(
            "Expired {}, retried {}, pruned {}.",
            count(status.expired_total - before.expired_total, "instance"),
            count(swept.retried, "teardown"),
            count(swept.pruned, "old instance")
        ));
    });
    if status.teardowns > 0 {
        output::note(format_args!(
            "error: {} did not succeed within 30 s, and will stay queued; `setpiece ls` shows which",
            count(status.teardowns, "teardown")
        ));
    }
    if status.leaks > before.leaks {
        output::note(format_args!(
            "error: there is data that cannot be removed ({}); see `setpiece leaks`",
            count(status.leaks - before.leaks, "new leak")
        ));
    }
    Ok(exit::unless(
        status.teardowns == 0 && status.leaks <= before.leaks,
    ))
}
