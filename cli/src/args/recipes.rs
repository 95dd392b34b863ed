//! The arguments of `recipes` and `snapshot`.

use std::path::PathBuf;

use clap::Subcommand;
use uuid::Uuid;

use super::source::VariableArgs;

#[derive(Subcommand)]
pub enum RecipesCommand {
    /// Report every problem in a file or a folder. Offline
    Check {
        /// By default, the project's recipes
        path: Option<PathBuf>,
    },
    /// Print the JSON Schema of a recipe file, for editors
    Schema,
    /// Print the `create` payload that an instance would get. Offline
    #[command(allow_missing_positional = true)]
    Resolve {
        /// By default, the project's recipes
        path: Option<PathBuf>,
        scenario: String,
        #[command(flatten)]
        variables: VariableArgs,
        /// The instance's id. By default, a random one
        #[arg(long, value_name = "UUID")]
        id: Option<Uuid>,
    },
    /// Upload a file or a folder
    Push {
        /// By default, the project's recipes
        path: Option<PathBuf>,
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
