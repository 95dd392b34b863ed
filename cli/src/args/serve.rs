//! The arguments of `serve`.

use std::net::SocketAddr;

use clap::Args;

use super::values::address;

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
