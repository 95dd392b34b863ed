//! Reading and describing what a caller gives for an endpoint: its URL, secret, headers and limit.

use std::collections::BTreeMap;

use setpiece_core::endpoint::{self, Headers, Target};
use setpiece_core::vault::Secret;
use setpiece_core::{Error, Result, limits, names};

/// Custom headers, by name.
pub type HeaderFields = BTreeMap<String, Secret>;

/// Reads lines such as `Name: value`. An error does not repeat the line, since it may be a secret.
pub fn parse_headers<'a>(lines: impl IntoIterator<Item = &'a str>) -> Result<HeaderFields> {
    let mut headers = HeaderFields::new();
    for line in lines {
        let Some((name, value)) = line.split_once(':') else {
            return Err(Error::invalid(
                "write each header as `Name: value`, with a colon",
            ));
        };
        let name = name.trim();
        if headers
            .insert(name.to_ascii_lowercase(), value.trim().into())
            .is_some()
        {
            return Err(Error::invalid(format!(
                "the header `{name}` is given twice"
            )));
        }
    }
    Ok(headers)
}

pub(super) fn target(url: &str, secret: Secret, headers: HeaderFields) -> Result<Target> {
    Ok(Target {
        url: endpoint::parse_url(url)?,
        secret: endpoint::check_secret(secret)?,
        headers: Headers::new(headers)?,
    })
}

/// For the audit log, which is not encrypted. So it leaves out the URL's path, which may be a secret.
pub(super) fn target_in_words(deployment: &str, target: &Target) -> String {
    let mut words = format!(
        "{deployment} at {}",
        &target.url[..url::Position::AfterPort]
    );
    let headers = target.headers.names();
    if !headers.is_empty() {
        words.push_str(&format!(", with the headers {}", headers.join(", ")));
    }
    words
}

pub(super) fn check_max_concurrent(limit: Option<i32>) -> Result<Option<i32>> {
    if let Some(limit) = limit {
        names::check_range("`maxConcurrent`", limit, 1, limits::MAX_CONCURRENT)?;
    }
    Ok(limit)
}
