//! Where a deployment's calls go, and with which secret and headers.

use std::borrow::Cow;
use std::collections::BTreeSet;

use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::error::{Error, Result};
use crate::limits;
use crate::redact::{MASK, Redactor};
use crate::vault::Secret;

/// The header that carries a call's signature.
pub const SIGNATURE: HeaderName = HeaderName::from_static("x-signature");

/// The scheme of a target that is a database, and the name under which its headers describe that.
const DATABASE: &str = "database";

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

impl Target {
    /// The target of the built-in endpoint in an embedded command. `place` names the database with
    /// no credentials. `described` takes the place of headers, so it is stored encrypted, and a
    /// `down` gets the newest.
    pub fn of_database(place: &str, described: Secret, secret: Secret) -> Result<Self> {
        Ok(Self {
            url: database_url(place)?,
            headers: Headers(vec![(DATABASE.to_owned(), described)]),
            secret,
        })
    }

    /// What was given as `described`, if this is such a target.
    pub fn database(&self) -> Option<&str> {
        self.headers
            .values()
            .next()
            .filter(|_| self.url.scheme() == DATABASE)
    }
}

/// What stands for a database in a deployment's URL.
pub fn database_url(place: &str) -> Result<Url> {
    Url::parse(&format!("{DATABASE}:{place}"))
        .map_err(|error| Error::invalid(format!("{place} cannot name a database: {error}")))
}

/// A deployment's current target, and the earlier ones that instances still need. An instance keeps
/// the number of the one that its `up` went to.
#[derive(Clone, Serialize, Deserialize)]
pub struct Endpoint(Vec<NumberedTarget>);

#[derive(Clone, Serialize, Deserialize)]
struct NumberedTarget {
    /// Format version 1 has no numbers. There, a target's place in the list is its number.
    number: Option<i32>,
    #[serde(flatten)]
    target: Target,
}

impl Endpoint {
    /// The endpoint of a new deployment.
    pub fn new(target: Target) -> Self {
        Self(vec![NumberedTarget {
            number: Some(0),
            target,
        }])
    }

    /// The target that new calls go to.
    pub fn current(&self) -> &Target {
        &self.0[self.0.len() - 1].target
    }

    /// The number of the target that new calls go to.
    pub fn current_number(&self) -> i32 {
        let last = self.0.len() - 1;
        self.0[last].number.unwrap_or(last as i32)
    }

    /// The target with this number. Only an instance whose `up` was never sent can have a number
    /// that is forgotten, and it gets the current target.
    pub fn target(&self, number: i32) -> &Target {
        let found = self.numbered().rfind(|(own, _)| *own == number);
        found.map_or(self.current(), |(_, target)| target)
    }

    /// Makes this the current target. The earlier ones are kept for their instances.
    pub fn move_to(&mut self, target: Target) {
        if *self.current() != target {
            let number = Some(self.current_number() + 1);
            self.0.push(NumberedTarget { number, target });
        }
    }

    /// The URL that `up` went to, with that origin's newest headers and the current secret.
    pub fn for_down(&self, number: i32) -> Cow<'_, Target> {
        if number == self.current_number() {
            return Cow::Borrowed(self.current());
        }
        let pinned = self.target(number);
        Cow::Owned(Target {
            url: pinned.url.clone(),
            headers: self
                .target(self.newest_at_origin_of(number))
                .headers
                .clone(),
            secret: self.current().secret.clone(),
        })
    }

    /// The numbers of the targets that have the present URL. Data that was made at another URL is of
    /// no use to a new caller.
    pub fn targets_at_current_url(&self) -> Vec<i32> {
        let mut numbers = Vec::new();
        for (number, target) in self.numbered() {
            if target.url == self.current().url {
                numbers.push(number);
            }
        }
        numbers
    }

    /// Every target, oldest first.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.0.iter().map(|entry| &entry.target)
    }

    /// The numbers of the targets that no call will need again, if instances have only these.
    pub fn unneeded(&self, in_use: &[i32]) -> BTreeSet<i32> {
        let mut unneeded: BTreeSet<i32> = self.numbered().map(|(number, _)| number).collect();
        unneeded.remove(&self.current_number());
        for number in in_use {
            unneeded.remove(number);
            unneeded.remove(&self.newest_at_origin_of(*number));
        }
        unneeded
    }

    /// Drops the targets with these numbers, and with them their secrets.
    pub fn forget(&mut self, numbers: &BTreeSet<i32>) {
        let mut kept = Vec::new();
        for (number, target) in self.numbered() {
            if !numbers.contains(&number) {
                kept.push(NumberedTarget {
                    number: Some(number),
                    target: target.clone(),
                });
            }
        }
        self.0 = kept;
    }

    fn newest_at_origin_of(&self, number: i32) -> i32 {
        let url = &self.target(number).url;
        // A database's URL has no origin.
        let newest = self
            .numbered()
            .rfind(|(_, target)| target.url == *url || target.url.origin() == url.origin());
        newest.map_or(number, |(newest, _)| newest)
    }

    fn numbered(&self) -> impl DoubleEndedIterator<Item = (i32, &Target)> {
        let entries = self.0.iter().enumerate();
        entries.map(|(place, entry)| (entry.number.unwrap_or(place as i32), &entry.target))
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
    fn forgetting_targets_changes_no_down_that_is_still_needed() {
        let targets = [
            target("https://a.test/", "a1", "s1"),
            target("https://a.test/", "a2", "s1"),
            target("https://a.test/", "a3", "s1"),
            target("https://b.test/", "b1", "s2"),
            target("https://b.test/", "b2", "s2"),
        ];
        // A plain list is what format version 1 has.
        let stored = serde_json::to_string(&targets).unwrap();
        let mut endpoint: Endpoint = serde_json::from_str(&stored).unwrap();
        let unneeded = endpoint.unneeded(&[1]);
        assert_eq!(unneeded, BTreeSet::from([0, 3]));
        endpoint.forget(&unneeded);
        endpoint.move_to(target("https://b.test/", "b3", "s3"));

        let stored = serde_json::to_string(&endpoint).unwrap();
        assert!(!stored.contains("a1") && !stored.contains("b1"));
        let endpoint: Endpoint = serde_json::from_str(&stored).unwrap();
        assert_eq!(endpoint.current_number(), 5);
        assert!(*endpoint.target(1) == targets[1]);
        assert!(*endpoint.for_down(1) == target("https://a.test/", "a3", "s3"));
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
