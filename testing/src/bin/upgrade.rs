use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use setpiece_testing::Engine;
use setpiece_testing::upgrade::{self, Ending, Outcome};

/// Tests the upgrade from an earlier release to the binaries beside this one.
#[derive(Parser)]
enum Command {
    /// Start the new server while the old processes have calls in flight, on each database
    HandOver {
        /// The folder with the earlier release's `setpiece` and `setpiece-worker`
        old_binaries: PathBuf,
    },
    /// Have the earlier release store one of everything, and keep that as fixtures
    Record {
        /// The folder with the earlier release's `setpiece` and `setpiece-worker`
        old_binaries: PathBuf,
        /// The folder to write the fixtures to
        into: PathBuf,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    match Command::parse() {
        Command::HandOver { old_binaries } => {
            let old_binaries = old_binaries.canonicalize()?;
            for engine in Engine::value_variants() {
                for ending in [Ending::Stopped, Ending::Killed] {
                    let what = match upgrade::hand_over(*engine, &old_binaries, ending).await {
                        Outcome::WorkedBesideThem => "worked beside the old processes".to_owned(),
                        Outcome::Waited(line) => format!("logged `{line}`"),
                    };
                    println!("{engine:?}, {ending:?}: nothing was lost. The new server {what}");
                }
            }
        }
        Command::Record { old_binaries, into } => {
            upgrade::record(&old_binaries.canonicalize()?, &into).await;
        }
    }
    Ok(())
}
