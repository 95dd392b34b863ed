use std::process::ExitCode;

use clap::Parser;
use setpiece_core::process;
use setpiece_core::queue::{Queue, Role, Work};
use setpiece_scheduler::{DEFAULT_SCHEDULE, parse_schedule};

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
            let swept = stop
                .run_until_cancelled(queue.sweep())
                .await
                .unwrap_or(Ok((0, 0)));
            swept.map(|(expired, pruned)| tracing::info!(expired, pruned, "swept"))
        } else {
            tracing::info!("the scheduler is ready");
            tokio::join!(
                process::until_stopped(&queue, &stop),
                setpiece_scheduler::run(queue.clone(), args.cron, stop.clone())
            )
            .0
        };
        queue.close().await;
        result
    })
}
