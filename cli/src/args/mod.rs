//! The command line. The doc comments here are the text of `--help`.

mod admin;
mod apps;
mod database;
mod headers;
mod instances;
mod recipes;
mod serve;
mod source;
mod values;

use clap::{Parser, Subcommand};

pub use admin::{AuditArgs, KeyCommand, PoolCommand, TokenCommand};
pub use apps::{AppCommand, DeploymentCommand, EndpointArgs, PatternCommand};
pub use database::{DatabaseArgs, DatabaseCommand, InitArgs, ServeEndpointArgs};
pub use headers::HeaderArgs;
pub use instances::{
    BreakerCommand, DownArgs, Format, LeakCommand, ListArgs, OutputArgs, RunArgs, UpArgs,
    WhichLeaks,
};
pub use recipes::{RecipesCommand, SnapshotCommand};
pub use serve::ServeArgs;
pub use source::{DeploymentFilter, SourceArgs, TargetArgs, VariableArgs};
pub use values::duration;

/// Fresh test data for every CI run, always cleaned up.
///
/// With SETPIECE_URL and SETPIECE_TOKEN set, commands go to that server. Without, they use a
/// database in SETPIECE_HOME and need nothing else running. A setpiece.yaml saves typing flags.
/// Try `setpiece demo`.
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
    /// Write a project file and a first recipe, from the app's database or its SDK endpoint
    Init(InitArgs),
    #[command(flatten)]
    Api(ApiCommand),
    /// Check, resolve or upload recipes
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
    /// Serve the built-in endpoint for the app's database, for a Setpiece server to call
    Endpoint(ServeEndpointArgs),
    /// Mark the app's database as one for tests
    #[command(subcommand)]
    Database(DatabaseCommand),
    /// Check the database, the key, the workers and each endpoint
    Doctor,
    /// Copy a live SQLite home into a folder that works as a home
    Backup { folder: std::path::PathBuf },
    /// Make or rotate the master key
    #[command(subcommand)]
    Key(KeyCommand),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Clean up after the command that started this one, if that is killed
    #[command(hide = true)]
    Watch,
    /// Make and remove instances for a test process, which asks on standard input
    #[command(hide = true)]
    Helper,
}

/// The commands that are calls to the API.
#[derive(Subcommand)]
pub enum ApiCommand {
    /// Bring a scenario up, run a command, and tear down whatever happens
    ///
    /// The command gets SETPIECE_INSTANCE_ID, SETPIECE_INSTANCE_FILE (the instance as JSON) and
    /// SETPIECE_STORAGE_STATE (a Playwright storageState file). Its exit code is passed on.
    Run(RunArgs),
    /// Bring a scenario up and print its credentials
    Up {
        scenario: String,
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
    /// Give an instance a new lifetime, from now
    Extend {
        id: String,
        #[arg(long, default_value = "1h", value_parser = duration)]
        ttl: std::time::Duration,
    },
    /// List instances, newest first
    Ls(ListArgs),
    /// Show an instance, with its credentials
    Show {
        id: String,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Show an instance's SDK calls, with credentials masked
    Calls { id: String },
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
        #[command(flatten)]
        source: SourceArgs,
    },
    /// List the models that an endpoint knows
    Discover(TargetArgs),
    /// List or reset the breakers that keep a failing recipe from being sent
    #[command(subcommand)]
    Breaker(BreakerCommand),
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
    /// List who changed apps, recipes, tokens and leaks, newest first
    Audit(AuditArgs),
}
