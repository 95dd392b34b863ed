use std::process::ExitCode;

use clap::Parser;
use setpiece_core::Result;
use setpiece_queue::{Queue, Role, Work, process};
use setpiece_scheduler::{DEFAULT_SCHEDULE, parse_schedule};
use tokio_util::sync::CancellationToken;

/// Queues the teardown of expired instances, and prunes old ones. Workers do the teardowns.
///
/// It reads SETPIECE_DATABASE_URL and SETPIECE_MASTER_KEY.
#[derive(Parser)]
#[command(name = "setpiece-scheduler", version)]
struct Args {
    /// Sweep once and exit, for cron
    #[arg(long, conflicts_with = "cron")]
    once: bool,
    /// When to sweep, in UTC: five fields, or six with the seconds first
    #[arg(long, value_name = "EXPR", default_value = DEFAULT_SCHEDULE, value_parser = parse_schedule)]
    cron: cron::Schedule,
}

fn main() -> ExitCode {
    let args = Args::parse();
    process::run(async |store, stop| {
        let (queue, _) = Queue::start(store, Role::Scheduler, Work::default()).await?;
        let result = if args.once {
            sweep_once(&queue, &stop).await
        } else {
            setpiece_scheduler::start(&queue, args.cron, &stop).await?;
            tracing::info!("the scheduler is ready");
            process::until_stopped(&queue, &stop).await
        };
        queue.close().await;
        result
    })
}

async fn sweep_once(queue: &Queue, stop: &CancellationToken) -> Result<()> {
    if let Some(done) = stop
        .run_until_cancelled(setpiece_scheduler::sweep(queue))
        .await
    {
        let done = done?;
        tracing::info!(expired = done.expired, pruned = done.pruned, "swept");
    }
    Ok(())
}
