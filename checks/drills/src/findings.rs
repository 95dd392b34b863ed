//! What an attempt has found so far, and the phases in which it looks.

use std::error::Error;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use setpiece_checks::error::describe;
use setpiece_checks::report::{self, Detail, Outcome, elapsed_ms};
use setpiece_common::redact::Redactor;

/// When the verifier runs: once before the repair, and three times after it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Phase {
    Preflight,
    Immediate,
    ServiceRestart,
    HostReboot,
}

#[derive(Debug, thiserror::Error)]
#[error("a phase is one of {}", Phase::ALL.map(Phase::name).join(", "))]
pub struct UnknownPhase;

impl Phase {
    const ALL: [Self; 4] = [
        Self::Preflight,
        Self::Immediate,
        Self::ServiceRestart,
        Self::HostReboot,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Preflight => "preflight",
            Self::Immediate => "immediate",
            Self::ServiceRestart => "service_restart",
            Self::HostReboot => "host_reboot",
        }
    }
}

impl std::str::FromStr for Phase {
    type Err = UnknownPhase;

    fn from_str(text: &str) -> Result<Self, UnknownPhase> {
        let name = text.replace('-', "_").to_ascii_lowercase();
        Self::ALL
            .into_iter()
            .find(|phase| phase.name() == name)
            .ok_or(UnknownPhase)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub category: String,
    pub message: String,
    pub phase: String,
    /// From 1, if one of the verifier's steps failed.
    pub step: Option<usize>,
}

/// How one of the verifier's steps went.
pub(crate) enum StepResult {
    Passed,
    Failed {
        message: String,
        detail: Box<Detail>,
    },
}

impl StepResult {
    pub fn failed(message: String, detail: Detail) -> Self {
        let detail = Box::new(detail);
        Self::Failed { message, detail }
    }
}

/// What has been found so far.
#[derive(Default)]
pub struct Findings {
    pub steps: Vec<report::Step>,
    pub failure: Option<Failure>,
}

/// Something has failed, so nothing after it runs. The `Findings` say what it was.
#[derive(Debug, thiserror::Error)]
#[error("a stage of the drill failed")]
pub struct Stopped;

impl Findings {
    pub(crate) fn pass(&mut self, name: String, started: Instant) {
        self.steps.push(report::Step {
            name,
            outcome: Outcome::Passed,
            duration_ms: elapsed_ms(started),
            detail: Detail::default(),
        });
    }

    pub(crate) fn fail(
        &mut self,
        name: String,
        outcome: Outcome,
        failure: Failure,
        mut detail: Detail,
    ) -> Stopped {
        detail.message = Some(format!("{}: {}", failure.category, failure.message));
        self.steps.push(report::Step {
            name,
            outcome,
            duration_ms: 0.0,
            detail,
        });
        self.failure = Some(failure);
        Stopped
    }

    /// An error here means that the attempt could not be carried out. It says nothing of the repair.
    pub(crate) fn must_work(
        &mut self,
        result: Result<(), impl Error>,
        phase: &str,
        category: &str,
    ) -> Result<(), Stopped> {
        result.map_err(|error| self.fail_stage(phase, Outcome::Error, category, describe(&error)))
    }

    /// An error here means that the repair has failed.
    pub(crate) fn must_pass(
        &mut self,
        result: Result<(), impl Error>,
        phase: Phase,
        category: &str,
    ) -> Result<(), Stopped> {
        let phase = phase.name();
        result.map_err(|error| self.fail_stage(phase, Outcome::Failed, category, describe(&error)))
    }

    /// A message may quote a log or an answer, into which the repairer has put a secret.
    pub(crate) fn mask(&mut self, redactor: &Redactor) {
        let mut texts = Vec::new();
        texts.extend(self.failure.as_mut().map(|failure| &mut failure.message));
        for step in &mut self.steps {
            texts.extend(&mut step.detail.message);
            texts.extend(&mut step.detail.actual);
        }
        for text in texts {
            *text = redactor.text(text);
        }
    }

    /// Records a failure that is not of one of the verifier's steps.
    pub(crate) fn fail_stage(
        &mut self,
        phase: &str,
        outcome: Outcome,
        category: &str,
        message: String,
    ) -> Stopped {
        let failure = Failure {
            category: category.into(),
            message,
            phase: phase.into(),
            step: None,
        };
        self.fail(phase.into(), outcome, failure, Detail::default())
    }
}
