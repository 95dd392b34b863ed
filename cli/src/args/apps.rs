//! The arguments of `app`, `deployment` and `pattern`.

use clap::{Args, Subcommand};

use super::headers::HeaderArgs;
use super::source::DeploymentFilter;

#[derive(Args)]
pub struct EndpointArgs {
    /// The SDK endpoint, such as http://localhost:3000/api/autonoma
    #[arg(long)]
    pub url: String,
    #[command(flatten)]
    pub headers: HeaderArgs,
    /// How many calls it gets at once, from all workers together. By default, 16
    #[arg(long, value_name = "N")]
    pub max_concurrent: Option<i32>,
}

#[derive(Subcommand)]
pub enum AppCommand {
    /// Add an app and its deployment `default`. The shared secret comes from SETPIECE_SDK_SECRET, or a prompt
    Add {
        #[arg(value_name = "APP")]
        name: String,
        #[command(flatten)]
        endpoint: EndpointArgs,
        /// Cap its live instances
        #[arg(long, value_name = "N")]
        max_live: Option<i32>,
    },
    /// List apps
    Ls,
    /// Change an app's cap on live instances
    Set {
        #[arg(value_name = "APP")]
        name: Option<String>,
        /// 0 lifts the cap
        #[arg(long, value_name = "N")]
        max_live: i32,
    },
    /// Replace the shared secret with SETPIECE_SDK_SECRET, or one from a prompt
    RotateSecret {
        #[arg(value_name = "APP")]
        name: Option<String>,
    },
    /// Remove an app that has no live instance and no open leak
    Rm {
        #[arg(value_name = "APP")]
        name: String,
    },
}

#[derive(Subcommand)]
pub enum DeploymentCommand {
    /// Add a deployment, or change the one of that name
    Add {
        name: String,
        #[command(flatten)]
        endpoint: EndpointArgs,
    },
    /// List deployments
    Ls,
    /// Tear down a deployment's instances, then remove it
    Rm { name: String },
    /// Forget a deployment's instances with no teardown, after its database was wiped
    Reset {
        /// By default, the project's deployment, or else `default`
        #[arg(conflicts_with_all = ["deployment", "url"])]
        name: Option<String>,
        #[command(flatten)]
        filter: DeploymentFilter,
    },
}

#[derive(Subcommand)]
pub enum PatternCommand {
    /// Allow URLs such as 'https://shop-pr-*.example.com'. Their own shared secret comes from SETPIECE_SDK_SECRET, or a prompt
    Add {
        pattern: String,
        #[command(flatten)]
        headers: HeaderArgs,
        /// How many calls each preview gets at once. By default, 16
        #[arg(long, value_name = "N")]
        max_concurrent: Option<i32>,
    },
    /// List patterns
    Ls,
    /// Remove a pattern
    Rm { pattern: String },
}
