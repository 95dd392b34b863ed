//! A contract that has been checked, and is ready to run.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use reqwest::Method;
use setpiece_checks::source::{At, Problem};
use setpiece_checks::yaml::Yaml;
use url::Url;

use crate::body::Body;
use crate::condition::Condition;
use crate::file::{self, Entries};
use crate::part::Part;

/// The `credentialTag` that sends no login.
pub(crate) const NOBODY: &str = "none";

/// A contract that has passed `check`.
pub struct Contract {
    pub name: String,
    pub file: String,
    pub base_url: Option<Url>,
    pub app_tag: Option<String>,
    pub credential_tag: Option<String>,
    pub warnings: Vec<Problem>,
    /// The environment variables that it reads.
    pub(crate) environment: BTreeSet<String>,
    pub(crate) variables: Entries<At<Yaml>>,
    pub(crate) headers: Entries<At<Yaml>>,
    pub(crate) steps: Vec<Step>,
    pub(crate) finally: Vec<Step>,
    pub(crate) login: file::Login,
}

pub(crate) struct Step {
    pub name: String,
    pub line: u64,
    pub method: Method,
    /// The statuses that pass. A class such as 4xx is one range.
    pub statuses: Vec<RangeInclusive<u16>>,
    pub body: Option<At<Body>>,
    pub assertions: Vec<Assertion>,
    /// Each variable that the step sets, with where its value comes from.
    pub extractions: Vec<(String, At<Part>)>,
    pub retry: Option<Retry>,
    pub timeout: Duration,
    pub written: file::Step,
}

#[derive(Clone, Copy)]
pub(crate) struct Retry {
    /// How long to go on trying.
    pub time_limit: Duration,
    pub pause: Duration,
}

pub(crate) struct Assertion {
    pub line: u64,
    pub part: Part,
    pub conditions: Vec<Condition>,
}

impl Contract {
    pub fn step_count(&self) -> usize {
        self.steps.len() + self.finally.len()
    }

    pub(crate) fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().chain(&self.finally)
    }

    /// The tag of the actor who sends each step that names none. A run's scenario wins over the file.
    pub fn main_tag<'a>(&'a self, scenario: Option<&'a str>) -> Option<&'a str> {
        let own = self.credential_tag.as_deref().filter(|tag| *tag != NOBODY);
        scenario.or(own)
    }

    /// The tags of all the actors that a run needs, the main one first.
    pub fn tags<'a>(&'a self, scenario: Option<&'a str>) -> Vec<&'a str> {
        let main = self.main_tag(scenario);
        let mut others = BTreeSet::new();
        for step in self.all_steps() {
            if step.written.skip.is_none()
                && let Some(tag) = step.written.credential_tag.as_deref()
                && tag != NOBODY
                && Some(tag) != main
            {
                others.insert(tag);
            }
        }
        main.into_iter().chain(others).collect()
    }
}
