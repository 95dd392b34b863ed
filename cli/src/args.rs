//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use setpiece_api::view::Subject;
use setpiece_core::InstanceId;
use uuid::Uuid;

/// Fresh test data for every CI run, always cleaned up.
///
/// With SETPIECE_URL and SETPIECE_TOKEN set, commands go to that server. Without, they use a
/// database in SETPIECE_HOME and need nothing else running. Try `setpiece demo`.
#[derive(Parser)]
#[command(name = "setpiece", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The app. By default, the only one
    #[arg(
        long,
        global = true,
        env = "SETPIECE_APP",
        hide_env_values = true,
        help_heading = "Global options"
    )]
    pub app: Option<String>,
    /// Print the API's JSON
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// See the whole story, against a built-in sample shop
    Demo,
    #[command(flatten)]
    Api(ApiCommand),
    /// Check, resolve or upload a recipe file
    #[command(subcommand)]
    Recipes(RecipesCommand),
    /// Write and run chained API checks
    #[command(subcommand)]
    Contract(crate::checks::contract::ContractCommand),
    /// Break a running system, repair it, and prove that the repair lasts
    #[command(subcommand)]
    Drill(crate::checks::drill::DrillCommand),
    /// Have a user's goal acted out on fresh data, and judged by a language model
    Story(crate::checks::story::StoryArgs),
    /// Offer contracts and instances to an agent: an MCP server on standard input and output
    Mcp,
    /// Run the API, the dashboard, a worker and the scheduler
    Serve(ServeArgs),
    /// Check the database, the key, the workers and each endpoint
    Doctor,
    /// Make or rotate the master key
    #[command(subcommand)]
    Key(KeyCommand),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// The commands that are calls to the API.
#[derive(Subcommand)]
pub enum ApiCommand {
    /// Bring a scenario up, run a command, and tear down whatever happens
    ///
    /// The command gets SETPIECE_INSTANCE_ID, SETPIECE_INSTANCE_FILE (the instance as JSON) and
    /// SETPIECE_STORAGE_STATE (a Playwright storageState file). Its exit code is passed on.
    Run {
        #[command(flatten)]
        up: UpArgs,
        #[arg(last = true, required = true, value_name = "COMMAND")]
        command: Vec<std::ffi::OsString>,
    },
    /// Bring a scenario up and print its credentials
    Up {
        #[command(flatten)]
        up: UpArgs,
        /// Return once the request is stored
        #[arg(long)]
        no_wait: bool,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Tear instances down
    Down(DownArgs),
    /// List instances, newest first
    Ls(ListArgs),
    /// Show an instance, with its credentials
    Show {
        id: InstanceId,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Show an instance's SDK calls, with credentials masked
    Calls { id: InstanceId },
    /// List data that may be left at an endpoint
    #[command(args_conflicts_with_subcommands = true)]
    Leaks {
        #[command(subcommand)]
        action: Option<LeakCommand>,
        #[command(flatten)]
        list: ListArgs,
    },
    /// Tear down all that is overdue, and prune old instances
    Sweep,
    /// Bring scenarios up and tear them down again
    DryRun {
        /// By default, all
        scenario: Option<String>,
        #[arg(long)]
        deployment: Option<String>,
        #[arg(long)]
        snapshot: Option<String>,
    },
    /// List the models that an endpoint knows
    Discover {
        #[arg(long, default_value = "default")]
        deployment: String,
    },
    /// List scenarios
    Scenarios {
        #[arg(long)]
        snapshot: Option<String>,
    },
    /// Add, list or remove apps
    #[command(subcommand)]
    App(AppCommand),
    /// Add, list or remove an app's deployments
    #[command(subcommand)]
    Deployment(DeploymentCommand),
    /// Allow CI tokens to name preview URLs
    #[command(subcommand)]
    Pattern(PatternCommand),
    /// List, begin, activate or compare snapshots of recipes
    #[command(subcommand)]
    Snapshot(SnapshotCommand),
    /// Keep instances up ahead of requests
    #[command(subcommand)]
    Pool(PoolCommand),
    /// Make, list or revoke access tokens
    #[command(subcommand)]
    Token(TokenCommand),
}

#[derive(Args, Default, Clone)]
pub struct UpArgs {
    pub scenario: String,
    /// By default, `default`
    #[arg(long, conflicts_with = "url")]
    pub deployment: Option<String>,
    /// By default, the active one
    #[arg(long, conflicts_with = "recipes")]
    pub snapshot: Option<String>,
    /// Tear it down after this long, such as 30m
    #[arg(long, value_parser = duration)]
    pub ttl: Option<Duration>,
    /// What it is for, such as run:4711
    #[arg(long, value_name = "KIND:ID")]
    pub subject: Option<Subject>,
    /// An SDK endpoint to use with no set-up. The shared secret comes from SETPIECE_SDK_SECRET
    #[arg(long)]
    pub url: Option<String>,
    /// A recipe file for this instance alone. With --url, by default autonoma/scenario-recipes.json
    #[arg(long, value_name = "FILE")]
    pub recipes: Option<PathBuf>,
    #[command(flatten)]
    pub headers: HeaderArgs,
}

#[derive(Args, Default, Clone)]
pub struct HeaderArgs {
    /// A custom header. For a secret one, use --header-env
    #[arg(long, value_name = "K: V")]
    pub header: Vec<String>,
    /// A custom header whose value is in an environment variable
    #[arg(long, value_name = "K=VAR")]
    pub header_env: Vec<String>,
}

#[derive(Args)]
pub struct OutputArgs {
    /// Print the instance in this form
    #[arg(long, short, alias = "format", ignore_case = true)]
    pub output: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Json,
    /// `export` lines for a POSIX shell
    Env,
    /// Playwright's storageState
    StorageState,
}

#[derive(Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("which").required(true).multiple(true))]
pub struct DownArgs {
    #[arg(value_name = "ID", group = "which", conflicts_with_all = ["subject", "deployment"])]
    pub ids: Vec<InstanceId>,
    /// All instances of a subject
    #[arg(long, value_name = "KIND:ID", group = "which")]
    pub subject: Option<Subject>,
    /// All instances of a deployment
    #[arg(long, group = "which")]
    pub deployment: Option<String>,
    /// Return once the teardown is queued
    #[arg(long)]
    pub no_wait: bool,
}

#[derive(Args)]
pub struct ListArgs {
    /// REQUESTED, UP_SUCCESS, UP_FAILED, DOWN_SUCCESS or DOWN_FAILED
    #[arg(long)]
    pub status: Option<String>,
    #[arg(long)]
    pub deployment: Option<String>,
    #[arg(long)]
    pub scenario: Option<String>,
    #[arg(long, value_name = "KIND:ID")]
    pub subject: Option<Subject>,
    /// How many to list. By default, 50 instances or all leaks
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
}

#[derive(Subcommand)]
pub enum LeakCommand {
    /// Try failed teardowns again
    Retry {
        #[arg(value_name = "ID", required = true)]
        ids: Vec<InstanceId>,
    },
    /// Close leaks whose rows are gone
    Dismiss {
        #[arg(value_name = "ID", required = true)]
        ids: Vec<InstanceId>,
    },
}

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

#[derive(Subcommand)]
pub enum PoolCommand {
    /// Keep instances of a scenario up. It takes a running server or worker to fill a pool
    Set {
        scenario: String,
        /// 0 removes the pool
        #[arg(long, value_name = "N")]
        size: i32,
        #[arg(long)]
        deployment: Option<String>,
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

#[derive(Args)]
pub struct ServeArgs {
    #[arg(long, env = "SETPIECE_LISTEN", default_value = "127.0.0.1:8080", value_name = "ADDRESS", value_parser = address)]
    pub listen: SocketAddr,
    /// Leave the calls to `setpiece-worker` processes
    #[arg(long)]
    pub no_worker: bool,
    /// Leave expiry and retention to `setpiece-scheduler`
    #[arg(long)]
    pub no_scheduler: bool,
    /// How many calls its worker may have in flight
    #[arg(long, env = "SETPIECE_CONCURRENCY", default_value_t = setpiece_worker::DEFAULT_CONCURRENCY, value_parser = clap::value_parser!(u32).range(1..))]
    pub concurrency: u32,
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let duration = setpiece_common::text::duration(text).filter(|duration| duration.as_secs() > 0);
    duration
        .ok_or_else(|| "give a duration of a second or more, with its unit: 90s, 30m, 2h".into())
}

fn address(text: &str) -> Result<SocketAddr, String> {
    text.replace("localhost:", "127.0.0.1:")
        .parse()
        .map_err(|_| "give an IP address and a port, such as 127.0.0.1:8080".into())
}
