//! Which faults a story asks for, and which requests they hit.

use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use url::Url;

use super::config::Share;
use super::{Result, in_any_case};
use setpiece_checks::http::{DEFAULT_TIMEOUT, parse_method};

const LONGEST_DELAY_MS: u64 = 600_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    #[serde(rename = "type")]
    pub kind: Kind,
    /// A service's name, or a path with or without a method. By default, the whole app.
    pub target: Option<String>,
    delay_ms: Option<u64>,
    code: Option<u16>,
    pub probability: Option<Share>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "snake_case")]
pub enum Kind {
    Latency,
    Error,
    Timeout,
    PartialResponse,
}

in_any_case!(Kind);

/// A fault that hit a request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Injected {
    #[serde(rename = "type")]
    pub kind: Kind,
    pub request: String,
}

/// One trajectory's luck. The same seed and the same requests give the same faults.
pub struct Dice {
    random: ChaCha8Rng,
    /// Those of the current leg, each with the service that it is for.
    pub faults: Vec<(Url, Fault)>,
    pub injected: Vec<Injected>,
}

impl Fault {
    pub fn check(&self) -> Result<()> {
        if let Some((Some(method), _)) = self.route() {
            parse_method(method).map_err(|error| setpiece_checks::error::describe(&error))?;
        }
        let is_delayed = matches!(self.kind, Kind::Latency | Kind::Timeout);
        Err(match (self.code, self.delay_ms) {
            (Some(_), _) if self.kind != Kind::Error => "`code` goes with the type `error`".into(),
            (Some(..400 | 600..), _) => "`code` is a status from 400 to 599".into(),
            (_, Some(_)) if !is_delayed => {
                "`delay_ms` goes with the types `latency` and `timeout`".into()
            }
            (_, Some(delay)) if delay > LONGEST_DELAY_MS => {
                format!("`delay_ms` is over the limit of {LONGEST_DELAY_MS}")
            }
            _ => return Ok(()),
        })
    }

    pub fn delay(&self) -> Duration {
        let default = if self.kind == Kind::Timeout {
            DEFAULT_TIMEOUT
        } else {
            Duration::from_secs(1)
        };
        self.delay_ms.map_or(default, Duration::from_millis)
    }

    pub fn status(&self) -> u16 {
        self.code.unwrap_or(500)
    }

    fn route(&self) -> Option<(Option<&str>, &str)> {
        let target = self.target.as_deref()?;
        let (method, path) = target.split_at(target.find('/')?);
        Some((
            Some(method.trim()).filter(|method| !method.is_empty()),
            path.trim(),
        ))
    }

    /// A route also covers what is under it, and `*` or `{name}` is any one segment.
    fn covers(&self, method: &str, path: &str) -> bool {
        let Some((wanted_method, route)) = self.route() else {
            return true;
        };
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        let mut segments = path.split('/').filter(|segment| !segment.is_empty());
        let fits = |wanted: &str| {
            segments
                .next()
                .is_some_and(|given| given == wanted || wanted.starts_with(['*', '{']))
        };
        wanted_method.is_none_or(|wanted| wanted.eq_ignore_ascii_case(method))
            && route
                .split('/')
                .filter(|segment| !segment.is_empty())
                .all(fits)
    }
}

impl Dice {
    pub fn new(seed: u32, story: &str, number: u32) -> Self {
        let seed = digest(&SHA256, format!("{seed} {story} {number}").as_bytes());
        let random = ChaCha8Rng::from_seed(seed.as_ref().try_into().expect("SHA-256 has 32 bytes"));
        Self {
            random,
            faults: Vec::new(),
            injected: Vec::new(),
        }
    }

    /// The faults that hit a request: any delays, and then at most one other.
    pub fn roll(&mut self, service: &Url, method: &str, path: &str) -> Vec<Fault> {
        let inner_path = path
            .strip_prefix(service.path().trim_end_matches('/'))
            .unwrap_or(path);
        let hits = self.faults.iter().filter(|(url, fault)| {
            url == service
                && (fault.covers(method, path) || fault.covers(method, inner_path))
                && self
                    .random
                    .random_bool(fault.probability.map_or(0.0, |share| share.0))
        });
        let (mut hits, others): (Vec<_>, Vec<_>) = hits
            .map(|(_, fault)| fault.clone())
            .partition(|fault| fault.kind == Kind::Latency);
        hits.extend(others.into_iter().next());
        self.injected.extend(hits.iter().map(|fault| Injected {
            kind: fault.kind,
            request: format!("{method} {path}"),
        }));
        hits
    }
}
