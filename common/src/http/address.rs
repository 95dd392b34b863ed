//! The addresses that requests go to.

use url::{Host, Url};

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

/// Whether the address is on this machine, as every name under `localhost` is.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => {
            let name = name.strip_suffix('.').unwrap_or(name);
            name == "localhost" || name.ends_with(".localhost")
        }
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
