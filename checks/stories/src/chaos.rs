//! Which faults a story asks for, and which requests they hit.

use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use setpiece_checks::http::{DEFAULT_TIMEOUT, UnknownMethod, parse_method};
use url::Url;

use crate::any_case::in_any_case;
use crate::share::Share;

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

/// Decides which faults hit one trajectory's requests. The same seed and requests give the same faults.
pub struct FaultInjector {
    random: ChaCha8Rng,
    /// Those of the current leg, each with the service that it is for.
    pub faults: Vec<(Url, Fault)>,
    pub injected: Vec<Injected>,
}

#[derive(Debug, thiserror::Error)]
pub enum FaultError {
    #[error("`code` goes with the type `error`")]
    MisplacedCode,
    #[error("`code` is a status from 400 to 599")]
    CodeOutOfRange,
    #[error("`delay_ms` goes with the types `latency` and `timeout`")]
    MisplacedDelay,
    #[error("`delay_ms` is over the limit of {LONGEST_DELAY_MS}")]
    DelayTooLong,
    #[error(transparent)]
    Method(#[from] UnknownMethod),
}

impl Fault {
    pub fn check(&self) -> Result<(), FaultError> {
        if let Some((Some(method), _)) = self.route() {
            parse_method(method)?;
        }
        if let Some(code) = self.code {
            if self.kind != Kind::Error {
                return Err(FaultError::MisplacedCode);
            }
            if !(400..600).contains(&code) {
                return Err(FaultError::CodeOutOfRange);
            }
        }
        if let Some(delay) = self.delay_ms {
            if !matches!(self.kind, Kind::Latency | Kind::Timeout) {
                return Err(FaultError::MisplacedDelay);
            }
            if delay > LONGEST_DELAY_MS {
                return Err(FaultError::DelayTooLong);
            }
        }
        Ok(())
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

    /// The method, if there is one, and the path of a target such as `POST /orders`.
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
        for wanted in route.split('/').filter(|segment| !segment.is_empty()) {
            let Some(given) = segments.next() else {
                return false;
            };
            if given != wanted && !wanted.starts_with(['*', '{']) {
                return false;
            }
        }
        wanted_method.is_none_or(|wanted| wanted.eq_ignore_ascii_case(method))
    }
}

impl FaultInjector {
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
    pub fn faults_for(&mut self, service: &Url, method: &str, path: &str) -> Vec<Fault> {
        let inner_path = path
            .strip_prefix(service.path().trim_end_matches('/'))
            .unwrap_or(path);
        let mut hits = Vec::new();
        let mut first_other = None;
        for (url, fault) in &self.faults {
            let is_covered = fault.covers(method, path) || fault.covers(method, inner_path);
            if url != service || !is_covered {
                continue;
            }
            let probability = fault.probability.map_or(0.0, |share| share.0);
            if !self.random.random_bool(probability) {
                continue;
            }
            if fault.kind == Kind::Latency {
                hits.push(fault.clone());
            } else if first_other.is_none() {
                first_other = Some(fault.clone());
            }
        }
        hits.extend(first_other);
        for fault in &hits {
            self.injected.push(Injected {
                kind: fault.kind,
                request: format!("{method} {path}"),
            });
        }
        hits
    }
}
