//! The results of attempts, as they are stored and summed up.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::DrillCopy;
use super::pack::Identity;
use super::verifier::Failure;
use setpiece_checks::report::{Check, Outcome};

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub id: Uuid,
    pub setpiece_version: String,
    pub pack: Identity,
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
    pub pack: Identity,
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
    let (mut groups, mut seen) = (BTreeMap::<_, Vec<_>>::new(), HashSet::new());
    for attempt in attempts
        .into_iter()
        .filter(|attempt| seen.insert(attempt.id))
    {
        groups
            .entry((
                attempt.pack.clone(),
                attempt.setpiece_version.clone(),
                attempt.drill.clone(),
                attempt.repairer.clone(),
            ))
            .or_default()
            .push(attempt);
    }
    let summary = |((pack, setpiece_version, drill, repairer), attempts): (_, Vec<&Attempt>)| {
        let with = |outcome| {
            attempts
                .iter()
                .filter(move |attempt| attempt.check.outcome == outcome)
        };
        let mut times: Vec<_> = with(Outcome::Passed)
            .filter_map(|attempt| attempt.repair_seconds)
            .collect();
        times.sort_by(f64::total_cmp);
        let mut categories = BTreeMap::new();
        attempts
            .iter()
            .filter_map(|attempt| attempt.failure.as_ref())
            .for_each(|failure| *categories.entry(failure.category.clone()).or_default() += 1);
        Summary {
            pack,
            setpiece_version,
            drill,
            repairer,
            passed: with(Outcome::Passed).count(),
            failed: with(Outcome::Failed).count(),
            not_carried_out: with(Outcome::Error).count(),
            median_repair_seconds: (!times.is_empty())
                .then(|| times[(times.len() - 1) / 2].midpoint(times[times.len() / 2])),
            categories,
        }
    };
    groups.into_iter().map(summary).collect()
}
