//! The arguments of `pool`, `token`, `audit` and `key`.

use std::time::Duration;

use clap::{Args, Subcommand};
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
        #[arg(long, value_parser = ["admin", "ci", "read"], ignore_case = true)]
        role: String,
        /// What instances and the audit log call it
        #[arg(long)]
        name: Option<String>,
        /// How long it works, such as 90d. By default, until it is revoked
        #[arg(long, value_name = "DURATION", value_parser = duration)]
        expires: Option<Duration>,
        /// A CI token that can neither upload to the active snapshot nor activate another
        #[arg(long)]
        no_active_upload: bool,
    },
    /// List tokens
    Ls,
    /// Revoke a token
    Revoke { id: Uuid },
}

#[derive(Args)]
pub struct AuditArgs {
    /// How many changes to list
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: u32,
}

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Print a new key for SETPIECE_MASTER_KEY
    Generate,
    /// Encrypt all that is stored with the current key. For the key in the home, makes a new one first
    Rotate,
}
