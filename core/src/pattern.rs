//! Which preview URLs a CI token may name.

use std::fmt;

use url::{Host, Url};

use crate::error::{Error, Result};

/// A scheme, a host and a port. One `*` may stand for part of the host's first label, or for the port.
#[derive(Debug, Clone, PartialEq)]
pub struct UrlPattern {
    scheme: String,
    host: String,
    /// `None` allows every port.
    port: Option<u16>,
}

/// Stands in for `*` while the URL parser normalises the rest.
const STAR: &str = "0wildcard0";

impl UrlPattern {
    /// Reads a pattern, and refuses one that would allow too much.
    pub fn parse(text: &str) -> Result<Self> {
        let wrong = |rule| {
            Error::invalid(format!(
                "a pattern {rule}, as in https://shop-pr-*.example.com or http://localhost:*"
            ))
        };
        let text = text.trim().trim_end_matches('/');
        let without_any_port = text.strip_suffix(":*");
        let origin = without_any_port.unwrap_or(text).replace('*', STAR);
        let url = match crate::endpoint::parse_url(&origin) {
            Ok(url) if url.path() == "/" && url.query().is_none() => url,
            _ => return Err(wrong("is a scheme, a host and perhaps a port")),
        };
        let host = url.host_str().unwrap_or_default().replace(STAR, "*");
        let (first, rest) = host.split_once('.').unwrap_or((&host, ""));
        let has_domain = rest.contains('.') || rest == "localhost";
        let stars_allowed = if has_domain { 1 } else { 0 };
        if rest.contains('*') || first.matches('*').count() > stars_allowed {
            return Err(wrong(
                "may have one `*` in the first label of its host, followed by a domain",
            ));
        }
        Ok(Self {
            scheme: url.scheme().into(),
            port: url
                .port_or_known_default()
                .filter(|_| without_any_port.is_none()),
            host,
        })
    }

    /// Whether the pattern allows this URL. The URL's path does not matter.
    pub fn matches(&self, url: &Url) -> bool {
        let host_matches = match (self.host.split_once('*'), url.host()) {
            (None, _) => url.host_str() == Some(&self.host),
            (Some((before, after)), Some(Host::Domain(host))) => {
                let part = host
                    .strip_prefix(before)
                    .and_then(|rest| rest.strip_suffix(after));
                part.is_some_and(|part| {
                    !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
                })
            }
            _ => false,
        };
        host_matches
            && url.scheme() == self.scheme
            && self
                .port
                .is_none_or(|port| url.port_or_known_default() == Some(port))
    }
}

impl fmt::Display for UrlPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme, self.host)?;
        match (self.scheme.as_str(), self.port) {
            ("http", Some(80)) | ("https", Some(443)) => Ok(()),
            (_, Some(port)) => write!(f, ":{port}"),
            (_, None) => f.write_str(":*"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_parsed_scheme_host_and_port_decide() {
        let pattern = UrlPattern::parse("HTTPS://Shop-*.example.test/").unwrap();
        assert_eq!(pattern.to_string(), "https://shop-*.example.test");
        for (url, allowed) in [
            ("https://shop-12.example.test/api/autonoma", true),
            ("https://SHOP-a-b.example.test:443/", true),
            ("https://shop-.example.test/", false),
            ("http://shop-12.example.test/", false),
            ("https://shop-12.example.test:8443/", false),
            ("https://shop-1.other.example.test/", false),
            ("https://shop-1.example.test.other.test/", false),
            ("https://shop-1.example.test@other.test/", false),
            ("https://other.test/shop-1.example.test", false),
            ("https://other.test\\.shop-1.example.test/", false),
            ("https://other.test#shop-1.example.test", false),
        ] {
            assert_eq!(pattern.matches(&url.parse().unwrap()), allowed, "{url}");
        }
        assert!(
            UrlPattern::parse("http://127.0.0.1:*")
                .unwrap()
                .matches(&"http://127.0.0.1:9/x".parse().unwrap())
        );
    }

    #[test]
    fn a_pattern_that_would_allow_too_much_is_refused() {
        for pattern in [
            "*",
            "https://*",
            "https://*.com",
            "https://a.*.example.test",
            "https://*-*.example.test",
            "https://a.test/path",
            "http://*.0.0.1",
        ] {
            assert!(UrlPattern::parse(pattern).is_err(), "{pattern}");
        }
    }
}
