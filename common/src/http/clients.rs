//! HTTP clients, made on first use.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::Client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;

use super::address::is_loopback;
use super::tls;

/// Node and uvicorn close a connection that has idled for 5 s, and gunicorn after 2 s. An `up` that
/// met the close could not be sent again.
const IDLE: Duration = Duration::from_secs(1);
const CONNECT: Duration = Duration::from_secs(10);

/// One client for this machine and one for all others. They follow no redirect and repeat no request.
#[derive(Default)]
pub struct Clients {
    remote: OnceLock<Client>,
    loopback: OnceLock<Client>,
}

impl Clients {
    /// The client for this address. It must not be used for one on another host.
    pub fn for_url(&self, url: &Url) -> reqwest::Result<&Client> {
        let is_local = is_loopback(url);
        let slot = if is_local {
            &self.loopback
        } else {
            &self.remote
        };
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        let mut builder = Client::builder()
            .user_agent(concat!("setpiece/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_idle_timeout(IDLE)
            .connect_timeout(CONNECT)
            .tls_backend_preconfigured(tls::config());
        if is_local {
            builder = builder.no_proxy().dns_resolver(LoopbackResolver);
        }
        let client = builder.build()?;
        Ok(slot.get_or_init(|| client))
    }
}

/// Many systems do not resolve a name such as `shop.localhost`, so the system is not asked.
struct LoopbackResolver;

impl Resolve for LoopbackResolver {
    fn resolve(&self, _name: Name) -> Resolving {
        // The URL's port replaces the 0. IPv4 is last so that its error is the one that is shown,
        // which is the more helpful one on a machine with no IPv6.
        let addresses = [
            SocketAddr::from((Ipv6Addr::LOCALHOST, 0)),
            SocketAddr::from((Ipv4Addr::LOCALHOST, 0)),
        ];
        let addresses: Addrs = Box::new(addresses.into_iter());
        Box::pin(std::future::ready(Ok(addresses)))
    }
}
