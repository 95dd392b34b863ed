//! The arguments of `init`, `endpoint` and `database`.

use std::net::SocketAddr;

use clap::{Args, Subcommand};

use super::headers::HeaderArgs;
use super::values::address;

#[derive(Args, Default, Clone)]
pub struct DatabaseArgs {
    /// The app's test database: a URL or a SQLite file. To keep a password out of the arguments, name it in setpiece.yaml
    #[arg(long, value_name = "URL")]
    pub database: Option<String>,
}

#[derive(Args)]
pub struct InitArgs {
    /// The app's test database: a URL or a SQLite file. By default, TEST_DATABASE_URL
    #[arg(long, value_name = "URL")]
    pub database: Option<String>,
    /// The app's SDK endpoint, if it has one. The shared secret comes from SETPIECE_SDK_SECRET
    #[arg(long)]
    pub url: Option<String>,
    /// Where tests reach the app, such as http://localhost:3000
    #[arg(long, value_name = "URL", value_parser = setpiece_checks::http::parse_base_url)]
    pub base_url: Option<url::Url>,
    #[command(flatten)]
    pub headers: HeaderArgs,
}

#[derive(Args)]
pub struct ServeEndpointArgs {
    #[command(flatten)]
    pub database: DatabaseArgs,
    #[arg(long, default_value = "127.0.0.1:4100", value_name = "ADDRESS", value_parser = address)]
    pub listen: SocketAddr,
}

#[derive(Subcommand)]
pub enum DatabaseCommand {
    /// Mark a database as one for tests, so that Setpiece may write to it
    Allow(DatabaseArgs),
}
