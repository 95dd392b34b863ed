//! The flags that give an endpoint's custom headers.

use clap::Args;

#[derive(Args, Default, Clone)]
pub struct HeaderArgs {
    /// A custom header. For a secret one, use --header-env
    #[arg(long, value_name = "K: V")]
    pub header: Vec<String>,
    /// A custom header whose value is in an environment variable
    #[arg(long, value_name = "K=VAR")]
    pub header_env: Vec<String>,
}
