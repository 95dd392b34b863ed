//! The results of attempts, as they are stored.

use serde::{Deserialize, Serialize};
use setpiece_checks::report::{Check, Outcome, Report};
use uuid::Uuid;

use crate::drill::{DrillCopy, PackIdentity};
use crate::findings::Failure;

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub id: Uuid,
    pub setpiece_version: String,
    pub pack: PackIdentity,
    pub drill: String,
    pub fault: Option<String>,
    pub repairer: String,
    /// Which of the repeats it is, from 1.
    pub round: Option<u16>,
    #[serde(default)]
    pub sandboxed: bool,
    pub failure: Option<Failure>,
    /// How a known shortcut failed, as it should.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caught_as: Option<Failure>,
    /// From the attempt's start until the repairer got the broken system.
    pub ready_seconds: Option<f64>,
    pub repair_seconds: Option<f64>,
    pub hints_used: usize,
    #[serde(default)]
    pub checks_used: usize,
    /// What the repairer printed, or what a player's terminal showed.
    #[serde(default)]
    pub transcript: String,
    /// What changed in the drill's folder during the repair.
    #[serde(default)]
    pub diff: String,
    #[serde(flatten)]
    pub check: Check,
}

impl Results {
    pub fn report(&self) -> Report {
        Report::new(self.attempts.iter().map(|it| it.check.clone()).collect())
    }

    /// The report for when the drills themselves are being tested. There a fault that does not
    /// bite is a failure, and only a system that does not start, or an interruption, is an error.
    pub fn report_on_drills(&self) -> Report {
        let mut report = self.report();
        for attempt in &self.attempts {
            if let Some(failure) = &attempt.failure
                && !matches!(failure.phase.as_str(), "start" | "attempt")
            {
                report.outcome = Outcome::Failed;
            }
        }
        report
    }
}

impl Attempt {
    pub fn new(drill: &DrillCopy, check: Check, failure: Option<Failure>) -> Self {
        Self {
            id: Uuid::new_v4(),
            setpiece_version: env!("CARGO_PKG_VERSION").into(),
            pack: drill.pack.clone(),
            drill: drill.id.clone(),
            fault: None,
            repairer: String::new(),
            round: None,
            sandboxed: false,
            failure,
            caught_as: None,
            ready_seconds: None,
            repair_seconds: None,
            hints_used: 0,
            checks_used: 0,
            transcript: String::new(),
            diff: String::new(),
            check,
        }
    }

    pub fn not_carried_out(drill: &DrillCopy, cause: String) -> Self {
        let check = Check::not_carried_out(&drill.id, &drill.place, &cause);
        Self::new(
            drill,
            check,
            Some(Failure {
                category: "setup_failed".into(),
                message: cause,
                phase: "start".into(),
                step: None,
            }),
        )
    }
}
