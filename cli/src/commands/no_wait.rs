//! What `--no-wait` needs.

use anyhow::Result;
use setpiece_queue::use_cases::operations::Status;

use crate::context::Context;
use crate::exit::usage;

/// Fails if work that is only queued would never be done. An embedded command's own worker ends
/// with it, so there has to be another. `workers` counts those that do this kind of work.
pub async fn require_worker(context: &Context, workers: fn(&Status) -> usize) -> Result<()> {
    if !context.client.is_embedded() {
        return Ok(());
    }
    let status: Status = context.client.get(&[&"status"]).value().await?;
    if workers(&status) == 0 {
        return Err(usage(
            "`--no-wait` needs a worker, and none is alive; start `setpiece serve` or `setpiece-worker`, or leave the flag out",
        ));
    }
    Ok(())
}
