//! HTTP clients, made on first use: reading the system's certificates takes longer than a whole
//! `up` on a local endpoint.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::Client;
use url::{Host, Url};

/// Node and uvicorn close a connection that has idled for 5 s, and gunicorn after 2 s. An `up` that
/// met the close could not be sent again.
const IDLE: Duration = Duration::from_secs(1);
const CONNECT: Duration = Duration::from_secs(10);

/// They follow no redirect and repeat no request.
#[derive(Default)]
pub struct Clients([OnceLock<Client>; 3]);

/// An error is the rule that it breaks, and does not repeat the URL.
pub fn parse_url(text: &str) -> Result<Url, &'static str> {
    match Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
    {
        None => Err("must be a whole http:// or https:// address"),
        Some(url) if !url.username().is_empty() || url.password().is_some() => {
            Err("must not hold a user name or password")
        }
        Some(url) => Ok(url),
    }
}

/// The value of a `Cookie` header, with the cookies that a login gives as a header first.
pub fn cookie_header(given: Option<&str>, cookies: &[(String, String)]) -> Option<String> {
    let pairs = cookies
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    Some(
        given
            .map(str::to_owned)
            .into_iter()
            .chain(pairs)
            .collect::<Vec<_>>()
            .join("; "),
    )
    .filter(|header| !header.is_empty())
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
        let slot = &self.0[usize::from(is_local) + usize::from(is_plain_local)];
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        // Fails only if it is installed already.
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is our one crypto library"
        )]
        let provider = rustls::crypto::ring::default_provider();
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
        if is_plain_local {
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build()?;
        Ok(slot.get_or_init(|| client))
    }
}
