//! The arguments of `recipes` and `snapshot`.

use std::path::PathBuf;

use clap::Subcommand;
use uuid::Uuid;

#[derive(Subcommand)]
pub enum RecipesCommand {
    /// Report every problem in a file. Offline
    Check { file: PathBuf },
    /// Print the `create` payload that an instance would get. Offline
    Resolve {
        file: PathBuf,
        scenario: String,
        /// The instance's id. By default, a random one
        #[arg(long, value_name = "UUID")]
        id: Option<Uuid>,
    },
    /// Upload a file
    Push {
        file: PathBuf,
        /// By default, the active one
        #[arg(long, value_name = "ID")]
        snapshot: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum SnapshotCommand {
    /// List snapshots
    Ls,
    /// Make a snapshot the pending one. A new one starts as a copy of the active one
    Begin { id: String },
    /// Make a snapshot the active one. By default, the pending one
    Activate { id: Option<String> },
    /// Compare two snapshots, or the active one with another (by default, the pending one)
    Diff {
        #[arg(value_name = "ID", num_args = 0..=2)]
        ids: Vec<String>,
    },
}
