use std::process::ExitCode;

use clap::Parser;
use setpiece_testing::Engine;
use setpiece_testing::chaos::{self, Plan};

/// Runs the fault suite on the binaries beside this one, and prints a verdict for each database.
#[derive(Parser)]
struct Args {
    #[arg(long, value_delimiter = ',', default_value = "postgres,sqlite")]
    databases: Vec<Engine>,
    #[command(flatten)]
    plan: Plan,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let args = Args::parse();
    setpiece_queue::process::allow_many_sockets();
    let mut code = ExitCode::SUCCESS;
    for engine in args.databases {
        let verdict = chaos::run(engine, args.plan).await;
        let result = if verdict.is_clean() {
            "passed"
        } else {
            "FAILED"
        };
        println!(
            "{engine:?} {result}: {}",
            setpiece_common::json::text(&verdict)
        );
        if !verdict.is_clean() {
            code = ExitCode::FAILURE;
        }
    }
    code
}
