//! Where a deployment's calls go, and with which secret and headers.

use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::error::{Error, Result};
use crate::limits;
use crate::redact::{MASK, Redactor};
use crate::vault::Secret;

/// The header that carries a call's signature.
pub const SIGNATURE: HeaderName = HeaderName::from_static("x-signature");

/// Custom headers, each checked to be one that may be sent.
#[derive(Debug, Default, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Headers(Vec<(String, Secret)>);

impl Headers {
    /// Checks each name and value. An error never repeats a value.
    pub fn new(pairs: impl IntoIterator<Item = (String, Secret)>) -> Result<Self> {
        let ours = [
            SIGNATURE,
            header::CONTENT_TYPE,
            header::CONTENT_LENGTH,
            header::TRANSFER_ENCODING,
            header::CONNECTION,
            header::ACCEPT_ENCODING,
        ];
        let mut headers = Vec::new();
        for (number, (name, value)) in (1..).zip(pairs) {
            // A name that is not valid may be a secret in the wrong place, so it is not repeated.
            let name = HeaderName::try_from(name.trim()).map_err(|_| {
                Error::invalid(format!(
                    "the name of header {number} is not a valid header name"
                ))
            })?;
            let value = value.expose().trim();
            if ours.contains(&name) {
                return Err(Error::invalid(format!(
                    "the header `{name}` is set by Setpiece itself"
                )));
            }
            if HeaderValue::try_from(value).is_err()
                || value.len() > limits::SECRET_BYTES
                || number > limits::HEADERS
            {
                let (count, size) = (limits::HEADERS, limits::SECRET_BYTES);
                return Err(Error::invalid(format!(
                    "the header `{name}` is refused: there may be {count} headers, each one line of up to {size} bytes"
                )));
            }
            headers.push((name.to_string(), value.into()));
        }
        Ok(Self(headers))
    }

    /// The headers' names, which are not secret.
    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|(name, _)| name.clone()).collect()
    }

    /// The headers' values, which are secret.
    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, value)| value.expose())
    }

    /// Adds them to a request's headers.
    pub fn add_to(&self, map: &mut HeaderMap) {
        for (name, value) in &self.0 {
            if let (Ok(name), Ok(mut value)) = (
                HeaderName::try_from(name),
                HeaderValue::try_from(value.expose()),
            ) {
                value.set_sensitive(true);
                map.append(name, value);
            }
        }
    }
}

/// All that is needed to make one call to an endpoint.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    /// Where the call goes.
    pub url: Url,
    /// What is sent with it.
    pub headers: Headers,
    /// What it is signed with.
    pub secret: Secret,
}

/// Every target that a deployment has had, oldest first. An instance keeps the number of the one
/// that its `up` went to.
#[derive(Clone, Serialize, Deserialize)]
pub struct Endpoint(Vec<Target>);

impl Endpoint {
    /// The endpoint of a new deployment.
    pub fn new(target: Target) -> Self {
        Self(vec![target])
    }

    /// The target that new calls go to.
    pub fn current(&self) -> &Target {
        self.target(self.current_number())
    }

    /// The number of the target that new calls go to.
    pub fn current_number(&self) -> i32 {
        self.0.len() as i32 - 1
    }

    /// The target with this number.
    pub fn target(&self, number: i32) -> &Target {
        &self.0[number as usize]
    }

    /// Makes this the current target. The earlier ones are kept for their instances.
    pub fn move_to(&mut self, target: Target) {
        if *self.current() != target {
            self.0.push(target);
        }
    }

    /// The URL that `up` went to, with that origin's newest headers and the current secret.
    pub fn for_down(&self, number: i32) -> std::borrow::Cow<'_, Target> {
        if number == self.current_number() {
            return std::borrow::Cow::Borrowed(self.current());
        }
        let pinned = self.target(number);
        let newest = self
            .0
            .iter()
            .rfind(|target| target.url.origin() == pinned.url.origin())
            .unwrap_or(pinned);
        std::borrow::Cow::Owned(Target {
            url: pinned.url.clone(),
            headers: newest.headers.clone(),
            secret: self.current().secret.clone(),
        })
    }

    /// The numbers of the targets that have the present URL. Data that was made at another URL is of
    /// no use to a new caller.
    pub fn targets_at_current_url(&self) -> Vec<i32> {
        let mut numbers = Vec::new();
        for (number, target) in (0..).zip(&self.0) {
            if target.url == self.current().url {
                numbers.push(number);
            }
        }
        numbers
    }

    /// Every target, oldest first.
    pub fn targets(&self) -> &[Target] {
        &self.0
    }
}

/// Reads an endpoint's URL, and refuses one that cannot be called.
pub fn parse_url(text: &str) -> Result<Url> {
    let wrong = |rule: &str| Error::invalid(format!("the URL {rule}"));
    let example =
        "such as http://localhost:3000/api/autonoma. A login goes in an Authorization header";
    let mut url = setpiece_common::http::parse_url(text)
        .map_err(|rule| wrong(&format!("{rule}. Give one {example}")))?;
    if url.as_str().len() > limits::URL_BYTES {
        return Err(wrong(&format!(
            "may have {} bytes at most",
            limits::URL_BYTES
        )));
    }
    url.set_fragment(None);
    Ok(url)
}

/// Gives a shared secret back if its length is allowed.
pub fn check_secret(secret: Secret) -> Result<Secret> {
    if !(1..=limits::SECRET_BYTES).contains(&secret.expose().len()) {
        return Err(Error::invalid(format!(
            "the shared secret must have 1 to {} bytes",
            limits::SECRET_BYTES
        )));
    }
    Ok(secret)
}

/// A redactor that masks these targets' secrets, header values and query values.
pub fn redactor<'a>(targets: impl IntoIterator<Item = &'a Target>) -> Redactor {
    let mut redactor = Redactor::default();
    for target in targets {
        redactor.learn_text(target.secret.expose());
        for value in target.headers.values() {
            redactor.learn_text(value);
        }
        for (_, value) in target.url.query_pairs() {
            redactor.learn_text(&value);
        }
    }
    redactor
}

/// A URL for people to read. Its query may hold a bypass token.
pub fn shown(url: &Url) -> String {
    let address = &url[..url::Position::AfterPath];
    if url.query().is_some() {
        format!("{address}?{MASK}")
    } else {
        address.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(url: &str, header: &str, secret: &str) -> Target {
        Target {
            url: url.parse().unwrap(),
            headers: Headers::new([("x-bypass".into(), header.into())]).unwrap(),
            secret: secret.into(),
        }
    }

    #[test]
    fn down_goes_where_up_went_and_never_with_another_origins_headers() {
        let mut endpoint = Endpoint::new(target("https://a.test/one", "a1", "s1"));
        endpoint.move_to(target("https://a.test/two", "a2", "s1"));
        endpoint.move_to(target("https://b.test/", "b1", "s2"));
        assert!(*endpoint.for_down(0) == target("https://a.test/one", "a2", "s2"));
    }

    #[test]
    fn a_header_cannot_add_a_line_or_replace_the_signature() {
        for (name, value) in [("x-a", "1\r\nx-b: 2"), ("X-Signature", "1"), ("a b", "1")] {
            assert!(
                Headers::new([(name.into(), value.into())]).is_err(),
                "{name}"
            );
        }
    }
}
