//! The flags that say where instances come from. The project file has defaults for most.

use std::path::PathBuf;

use clap::Args;

use super::database::DatabaseArgs;
use super::headers::HeaderArgs;

#[derive(Args, Default, Clone)]
pub struct TargetArgs {
    /// A stored deployment. By default, `default`
    #[arg(long, conflicts_with = "url")]
    pub deployment: Option<String>,
    /// An SDK endpoint to use with no set-up. The shared secret comes from SETPIECE_SDK_SECRET
    #[arg(long)]
    pub url: Option<String>,
    #[command(flatten)]
    pub headers: HeaderArgs,
    #[command(flatten)]
    pub database: DatabaseArgs,
}

#[derive(Args, Default, Clone)]
pub struct SourceArgs {
    #[command(flatten)]
    pub target: TargetArgs,
    /// A snapshot of uploaded recipes. By default, the active one
    #[arg(long, conflicts_with = "recipes")]
    pub snapshot: Option<String>,
    /// A file or a folder of recipes, in place of uploaded ones. With --url, by default autonoma/scenario-recipes.json
    #[arg(long, value_name = "PATH")]
    pub recipes: Option<PathBuf>,
    #[command(flatten)]
    pub variables: VariableArgs,
}

#[derive(Args, Default, Clone)]
pub struct VariableArgs {
    /// Replace one of the recipe's variables. For a secret, use --set-env
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<String>,
    /// Replace one of the recipe's variables with an environment variable's value
    #[arg(long, value_name = "NAME=VAR")]
    pub set_env: Vec<String>,
}

#[derive(Args, Default)]
pub struct DeploymentFilter {
    /// A stored deployment
    #[arg(long, conflicts_with = "url")]
    pub deployment: Option<String>,
    /// The stored deployment at this URL
    #[arg(long)]
    pub url: Option<String>,
}
