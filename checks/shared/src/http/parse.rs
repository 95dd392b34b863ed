//! Base URLs, methods and links, from text.

use reqwest::Method;
use setpiece_common::http::parse_url;
use setpiece_common::text::suggest;
use url::Url;

use super::error::{InvalidBaseUrl, UnknownMethod};

const METHODS: [&str; 9] = [
    "GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TRACE", "QUERY",
];

pub fn parse_base_url(text: &str) -> Result<Url, InvalidBaseUrl> {
    match parse_url(text) {
        Ok(url) if url.query().is_none() => Ok(url),
        _ => Err(InvalidBaseUrl),
    }
}

/// Takes any letter case.
pub fn parse_method(text: &str) -> Result<Method, UnknownMethod> {
    let name = text.trim().to_ascii_uppercase();
    match name.parse() {
        Ok(method) if METHODS.contains(&name.as_str()) => Ok(method),
        _ => Err(UnknownMethod {
            method: text.to_owned(),
            suggestion: suggest(text, METHODS),
        }),
    }
}

/// The rest of a link that leads to `start`, or under it.
pub fn path_under<'a>(link: &'a str, start: &str) -> Option<&'a str> {
    link.strip_prefix(start)
        .filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
}
