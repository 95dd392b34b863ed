//! Summing attempts up, for each repairer and drill.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use setpiece_checks::report::Outcome;

use crate::drill::PackIdentity;
use crate::results::Attempt;

/// The attempts of one repairer at one revision of one drill.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary<'a> {
    pub pack: PackIdentity,
    pub setpiece_version: String,
    pub sandboxed: bool,
    pub drill: String,
    pub repairer: String,
    pub passed: usize,
    pub failed: usize,
    /// These say nothing of the repairer.
    pub not_carried_out: usize,
    /// Of the repairs that passed.
    pub median_repair_seconds: Option<f64>,
    pub categories: BTreeMap<String, usize>,
    #[serde(skip)]
    pub attempts: Vec<&'a Attempt>,
}

impl Summary<'_> {
    /// What its attempts were made under. Summaries that differ in it cannot be compared.
    pub fn heading(&self) -> String {
        let pack = &self.pack;
        let place = if self.sandboxed {
            "in a sandbox"
        } else {
            "with no sandbox"
        };
        format!(
            "Pack {} {} with the hash {:.12}, on Setpiece {}, {place}",
            pack.id, pack.version, pack.hash, self.setpiece_version
        )
    }

    pub const COLUMNS: [&'static str; 6] = [
        "Drill",
        "Repairer",
        "Passed",
        "Not carried out",
        "Median repair",
        "Failures",
    ];

    pub fn cells(&self) -> [String; 6] {
        let median = self.median_repair_seconds.map(|it| format!("{it:.1} s"));
        let mut categories = Vec::new();
        for (category, times) in &self.categories {
            categories.push(format!("{category} ({times})"));
        }
        [
            self.drill.clone(),
            self.repairer.clone(),
            format!("{} of {}", self.passed, self.passed + self.failed),
            self.not_carried_out.to_string(),
            median.unwrap_or_default(),
            categories.join(", "),
        ]
    }
}

/// Splits what `sum_up` gives into the groups that can be compared.
pub fn comparable<'s, 'a>(summaries: &'s [Summary<'a>]) -> Vec<&'s [Summary<'a>]> {
    summaries
        .chunk_by(|a, b| a.heading() == b.heading())
        .collect()
}

/// Results of different revisions are never merged, nor those with a sandbox and those without.
/// An attempt that is given twice counts once.
pub fn sum_up<'a>(attempts: impl IntoIterator<Item = &'a Attempt>) -> Vec<Summary<'a>> {
    let mut groups = BTreeMap::<_, Vec<&Attempt>>::new();
    let mut seen = HashSet::new();
    for attempt in attempts {
        if seen.insert(attempt.id) {
            let key = (
                &attempt.pack,
                &attempt.setpiece_version,
                attempt.sandboxed,
                &attempt.drill,
                &attempt.repairer,
            );
            groups.entry(key).or_default().push(attempt);
        }
    }
    groups.values().map(|group| summarize(group)).collect()
}

/// `group` is not empty, and all of it is of one repairer at one revision of one drill.
fn summarize<'a>(group: &[&'a Attempt]) -> Summary<'a> {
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
        sandboxed: first.sandboxed,
        drill: first.drill.clone(),
        repairer: first.repairer.clone(),
        passed: count(Outcome::Passed),
        failed: count(Outcome::Failed),
        not_carried_out: count(Outcome::Error),
        median_repair_seconds: median(repair_times),
        categories,
        attempts: group.to_vec(),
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
