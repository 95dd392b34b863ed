//! What a run of checks found: for a terminal, as JSON, and as JUnit XML.

use std::fmt;
use std::time::{Duration, Instant};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde::{Deserialize, Serialize};

/// In rising order of how much it matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Skipped,
    Passed,
    /// It could not be carried out, so it says nothing about the app.
    Error,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub outcome: Outcome,
    pub checks: Vec<Check>,
}

/// One contract, or one run of another kind of check.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub name: String,
    pub file: String,
    pub outcome: Outcome,
    pub duration_ms: f64,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub name: String,
    pub outcome: Outcome,
    pub duration_ms: f64,
    #[serde(flatten)]
    pub detail: Detail,
}

/// Why a step did not pass. All of it is free of secrets.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Detail {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actual: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub curl: Option<String>,
}

pub fn elapsed_ms(since: Instant) -> f64 {
    since.elapsed().as_micros() as f64 / 1e3
}

impl Detail {
    pub fn with_message(message: impl Into<String>) -> Self {
        Self {
            message: Some(message.into()),
            ..Self::default()
        }
    }

    fn describe(&self, file: &str) -> String {
        let place = match self.line {
            Some(line) => format!("{file}:{line}"),
            None => file.to_owned(),
        };
        let mut text = format!("{place}: {}", self.message.as_deref().unwrap_or_default());
        for (label, value) in [
            ("expected", &self.expected),
            ("actual", &self.actual),
            ("response", &self.response),
            ("repeat", &self.curl),
        ] {
            if let Some(value) = value {
                text += &format!("\n{:<10}{value}", format!("{label}:"));
            }
        }
        text
    }
}

impl Check {
    /// It is as bad as its worst step.
    pub fn new(name: &str, file: &str, started: Instant, steps: Vec<Step>) -> Self {
        let outcome = steps
            .iter()
            .map(|step| step.outcome)
            .max()
            .unwrap_or(Outcome::Skipped);
        Self {
            name: name.into(),
            file: file.into(),
            outcome,
            duration_ms: elapsed_ms(started),
            steps,
        }
    }

    pub fn not_carried_out(name: &str, file: &str, cause: impl fmt::Display) -> Self {
        let step = Step {
            name: "set-up".into(),
            outcome: Outcome::Error,
            duration_ms: 0.0,
            detail: Detail::with_message(cause.to_string()),
        };
        Self::new(name, file, Instant::now(), vec![step])
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Skipped => "skipped",
            Self::Passed => "ok",
            Self::Error => "ERROR",
            Self::Failed => "FAILED",
        })
    }
}

/// One line for a check that passed whole. Otherwise also each step that did not.
impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let passed = self
            .steps
            .iter()
            .filter(|step| step.outcome == Outcome::Passed)
            .count();
        write!(
            f,
            "{:<8}{} ({}): {passed} of {} steps passed in {:.0} ms",
            self.outcome,
            self.name,
            self.file,
            self.steps.len(),
            self.duration_ms
        )?;
        for step in &self.steps {
            match (step.outcome, &step.detail.message) {
                (Outcome::Passed, _) | (Outcome::Skipped, None) => {}
                (Outcome::Skipped, Some(reason)) => {
                    write!(f, "\n  {:<8}{}: {reason}", step.outcome, step.name)?
                }
                _ => write!(
                    f,
                    "\n  {:<8}{}\n    {}",
                    step.outcome,
                    step.name,
                    step.detail.describe(&self.file).replace('\n', "\n    ")
                )?,
            }
        }
        Ok(())
    }
}

impl Report {
    pub fn new(checks: Vec<Check>) -> Self {
        Self {
            outcome: checks
                .iter()
                .map(|check| check.outcome)
                .max()
                .unwrap_or(Outcome::Skipped),
            checks,
        }
    }

    /// 0 passed, 1 a check failed, 3 could not be carried out.
    pub fn exit_code(&self) -> u8 {
        match self.outcome {
            Outcome::Skipped | Outcome::Passed => 0,
            Outcome::Failed => 1,
            Outcome::Error => 3,
        }
    }

    pub fn summary(&self) -> String {
        let count = |outcome| {
            self.checks
                .iter()
                .filter(|check| check.outcome == outcome)
                .count()
        };
        let mut parts = vec![
            format!("{} passed", count(Outcome::Passed)),
            format!("{} failed", count(Outcome::Failed)),
        ];
        for (outcome, words) in [
            (Outcome::Error, "not carried out"),
            (Outcome::Skipped, "skipped"),
        ] {
            if count(outcome) > 0 {
                parts.push(format!("{} {words}", count(outcome)));
            }
        }
        parts.join(", ") + "."
    }

    /// A suite for each check, and a case for each step.
    pub fn junit(&self) -> String {
        let mut report = quick_junit::Report::new("setpiece");
        for check in &self.checks {
            let mut suite = TestSuite::new(check.name.as_str());
            suite.set_time(Duration::from_secs_f64(check.duration_ms / 1e3));
            for step in &check.steps {
                let mut status = match step.outcome {
                    Outcome::Passed => TestCaseStatus::success(),
                    Outcome::Skipped => TestCaseStatus::skipped(),
                    Outcome::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
                    Outcome::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
                };
                if let Some(message) = &step.detail.message {
                    status
                        .set_message(message.as_str())
                        .set_description(step.detail.describe(&check.file));
                }
                let mut case = TestCase::new(step.name.as_str(), status);
                case.set_classname(check.file.as_str())
                    .set_time(Duration::from_secs_f64(step.duration_ms / 1e3));
                suite.add_test_case(case);
            }
            report.add_test_suite(suite);
        }
        report.to_string().expect("XML can be written to memory")
    }
}
