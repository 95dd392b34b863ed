//! The arguments of `pool`, `token` and `key`.

use std::time::Duration;

use clap::Subcommand;
use uuid::Uuid;

use super::source::DeploymentFilter;
use super::values::duration;

#[derive(Subcommand)]
pub enum PoolCommand {
    /// Keep instances of a scenario up. It takes a running server or worker to fill a pool
    Set {
        scenario: String,
        /// 0 removes the pool
        #[arg(long, value_name = "N")]
        size: i32,
        #[command(flatten)]
        deployment: DeploymentFilter,
        /// How long an instance may wait in the pool. By default, 30m
        #[arg(long, value_parser = duration)]
        max_age: Option<Duration>,
    },
    /// List pools
    Ls,
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Print a new token. It cannot be shown again
    Create {
        #[arg(long, value_parser = ["admin", "ci"], ignore_case = true)]
        role: String,
        /// To tell it apart in lists
        #[arg(long)]
        name: Option<String>,
    },
    /// List tokens
    Ls,
    /// Revoke a token
    Revoke { id: Uuid },
}

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Print a new key for SETPIECE_MASTER_KEY
    Generate,
    /// Encrypt all that is stored with the current key. For the key in the home, makes a new one first
    Rotate,
}
