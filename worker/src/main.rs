use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use setpiece_queue::{Role, Work, process};
use setpiece_worker::{DEFAULT_CONCURRENCY, Workers};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Works Setpiece's queue: calls SDK endpoints and stores what they answer.
///
/// It reads SETPIECE_DATABASE_URL and SETPIECE_MASTER_KEY. On SIGTERM it finishes its calls and exits.
#[derive(Parser)]
#[command(name = "setpiece-worker", version)]
struct Args {
    /// Which jobs to take
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "up,down",
        ignore_case = true
    )]
    queues: Vec<QueueName>,
    /// How many calls may be in flight at once
    #[arg(long, env = "SETPIECE_CONCURRENCY", default_value_t = DEFAULT_CONCURRENCY, value_parser = clap::value_parser!(u32).range(1..))]
    concurrency: u32,
}

#[derive(Clone, PartialEq, ValueEnum)]
enum QueueName {
    #[value(alias = "scenario-up")]
    Up,
    #[value(alias = "scenario-down")]
    Down,
}

fn main() -> ExitCode {
    let Args {
        queues,
        concurrency,
    } = Args::parse();
    let work = Work {
        ups: queues.contains(&QueueName::Up),
        downs: queues.contains(&QueueName::Down),
        concurrency: concurrency as usize,
    };
    process::run(async |store, stop| {
        let workers = Workers::start(store, Role::Worker, work).await?;
        tracing::info!(
            database = workers.queue.store.describe(),
            concurrency,
            "the worker is ready"
        );
        let result = process::until_stopped(&workers.queue, &stop).await;
        workers.stop().await;
        result
    })
}
