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
    setpiece_core::process::allow_many_sockets();
    let mut is_clean = true;
    for engine in args.databases {
        let verdict = chaos::run(engine, args.plan).await;
        println!(
            "{engine:?} {}: {}",
            if verdict.is_clean() {
                "passed"
            } else {
                "FAILED"
            },
            setpiece_core::json::text(&verdict)
        );
        is_clean &= verdict.is_clean();
    }
    ExitCode::from(u8::from(!is_clean))
}
