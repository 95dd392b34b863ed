use std::process::ExitCode;

use clap::Parser;
use setpiece_common::json;
use setpiece_testing::Engine;
use setpiece_testing::chaos::{self, Plan};

/// Runs the fault suite on the binaries beside this one, and prints a verdict for each database.
#[derive(Parser)]
struct Args {
    #[arg(long, value_delimiter = ',', default_value = "postgres,sqlite")]
    databases: Vec<Engine>,
    /// Kill workers and `setpiece endpoint` during `up`, and judge by the tables of a real app database.
    #[arg(long)]
    built_in: bool,
    #[command(flatten)]
    plan: Plan,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let args = Args::parse();
    setpiece_queue::process::allow_many_sockets();
    let mut code = ExitCode::SUCCESS;
    for engine in args.databases {
        let (is_clean, verdict) = if args.built_in {
            let verdict = chaos::built_in::run(engine, args.plan).await;
            (verdict.is_clean(), json::text(&verdict))
        } else {
            let verdict = chaos::run(engine, args.plan).await;
            (verdict.is_clean(), json::text(&verdict))
        };
        let result = if is_clean { "passed" } else { "FAILED" };
        println!("{engine:?} {result}: {verdict}");
        if !is_clean {
            code = ExitCode::FAILURE;
        }
    }
    code
}
