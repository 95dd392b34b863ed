//! The results of attempts, as they are stored and summed up.

use std::collections::{BTreeMap, HashSet};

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
    pub failure: Option<Failure>,
    pub repair_seconds: Option<f64>,
    pub hints_used: usize,
    #[serde(flatten)]
    pub check: Check,
}

/// The attempts of one repairer at one revision of one drill.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub pack: PackIdentity,
    pub setpiece_version: String,
    pub drill: String,
    pub repairer: String,
    pub passed: usize,
    pub failed: usize,
    /// These say nothing of the repairer.
    pub not_carried_out: usize,
    /// Of the repairs that passed.
    pub median_repair_seconds: Option<f64>,
    pub categories: BTreeMap<String, usize>,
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
            failure,
            repair_seconds: None,
            hints_used: 0,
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

/// Results of different revisions are never merged, and an attempt that is given twice counts once.
pub fn sum_up<'a>(attempts: impl IntoIterator<Item = &'a Attempt>) -> Vec<Summary> {
    let mut groups = BTreeMap::<_, Vec<&Attempt>>::new();
    let mut seen = HashSet::new();
    for attempt in attempts {
        if seen.insert(attempt.id) {
            let key = (
                &attempt.pack,
                &attempt.setpiece_version,
                &attempt.drill,
                &attempt.repairer,
            );
            groups.entry(key).or_default().push(attempt);
        }
    }
    groups.values().map(|group| summarize(group)).collect()
}

/// `group` is not empty, and all of it is of one repairer at one revision of one drill.
fn summarize(group: &[&Attempt]) -> Summary {
    let count = |outcome| {
        group
            .iter()
            .filter(|it| it.check.outcome == outcome)
            .count()
    };
    let mut repair_times = Vec::new();
    let mut categories = BTreeMap::new();
    for attempt in group {
        if attempt.check.outcome == Outcome::Passed
            && let Some(seconds) = attempt.repair_seconds
        {
            repair_times.push(seconds);
        }
        if let Some(failure) = &attempt.failure {
            *categories.entry(failure.category.clone()).or_default() += 1;
        }
    }
    let first = group[0];
    Summary {
        pack: first.pack.clone(),
        setpiece_version: first.setpiece_version.clone(),
        drill: first.drill.clone(),
        repairer: first.repairer.clone(),
        passed: count(Outcome::Passed),
        failed: count(Outcome::Failed),
        not_carried_out: count(Outcome::Error),
        median_repair_seconds: median(repair_times),
        categories,
    }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    if values.is_empty() {
        return None;
    }
    values.sort_by(f64::total_cmp);
    let lower = values[(values.len() - 1) / 2];
    let upper = values[values.len() / 2];
    Some(lower.midpoint(upper))
}
