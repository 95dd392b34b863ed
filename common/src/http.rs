//! HTTP clients, made on first use: reading the system's certificates takes longer than a whole
//! `up` on a local endpoint.

use std::sync::OnceLock;
use std::time::Duration;

use cookie::Cookie;
use reqwest::Client;
use url::{Host, Url};

/// Node and uvicorn close a connection that has idled for 5 s, and gunicorn after 2 s. An `up` that
/// met the close could not be sent again.
const IDLE: Duration = Duration::from_secs(1);
const CONNECT: Duration = Duration::from_secs(10);

/// One client for each kind of address. They follow no redirect and repeat no request.
#[derive(Default)]
pub struct Clients {
    remote: OnceLock<Client>,
    loopback_https: OnceLock<Client>,
    loopback_http: OnceLock<Client>,
}

/// Parses an HTTP address. An error is the rule that it breaks, and does not repeat the address.
pub fn parse_url(text: &str) -> Result<Url, &'static str> {
    let url = match Url::parse(text.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => url,
        _ => return Err("must be a whole http:// or https:// address"),
    };
    if !url.username().is_empty() || url.password().is_some() {
        return Err("must not hold a user name or password");
    }
    Ok(url)
}

/// The value of a `Cookie` header, with the cookies that a login gives as a header first.
pub fn cookie_header(given: Option<&str>, cookies: &[(String, String)]) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(given) = given {
        parts.push(given.to_owned());
    }
    for (name, value) in cookies {
        parts.push(Cookie::new(name, value).stripped().to_string());
    }
    let header = parts.join("; ");
    if header.is_empty() {
        None
    } else {
        Some(header)
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Why a request failed. reqwest's own message is left out, since it repeats the URL with its query.
pub fn cause(error: &reqwest::Error) -> String {
    let mut cause: &dyn std::error::Error = error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    if cause.is::<reqwest::Error>() {
        "no detail".into()
    } else {
        cause.to_string()
    }
}

/// Appends the body as it streams in. Stops and returns false if it is over `limit` bytes.
pub async fn read_capped(
    response: &mut reqwest::Response,
    body: &mut Vec<u8>,
    limit: usize,
) -> reqwest::Result<bool> {
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Ok(false);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(true)
}

impl Clients {
    pub fn for_url(&self, url: &Url) -> reqwest::Result<&Client> {
        let is_local = is_loopback(url);
        let is_plain_local = is_local && url.scheme() == "http";
        let slot = if is_plain_local {
            &self.loopback_http
        } else if is_local {
            &self.loopback_https
        } else {
            &self.remote
        };
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is our one crypto library"
        )]
        let provider = rustls::crypto::ring::default_provider();
        // This fails only if a provider is installed already.
        _ = provider.install_default();
        let mut builder = Client::builder()
            .user_agent(concat!("setpiece/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_idle_timeout(IDLE)
            .connect_timeout(CONNECT);
        if is_local {
            builder = builder.no_proxy();
        }
        // Plain HTTP needs no certificates, so the time to read them is saved.
        if is_plain_local {
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build()?;
        Ok(slot.get_or_init(|| client))
    }
}
