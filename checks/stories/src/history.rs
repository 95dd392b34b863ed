//! Past scores, and the baseline that they make.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use setpiece_checks::source::Problem;

use crate::stats::{Comparison, Estimate, Tally};
use crate::story::{Status, Story};

/// Runs under their threshold count too. Keeping only the ones that passed would make a baseline too good to be met.
const RUNS_IN_BASELINE: usize = 10;

/// The part of one story's score that the history keeps.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    pub id: String,
    pub version: u32,
    pub status: Status,
    /// A hash of the story's content.
    pub fingerprint: String,
    /// The same for scores that can be compared: one version, one kind of actor, one judge.
    pub series: String,
    /// The model's name.
    pub judge: String,
    /// The verdicts on its own trajectories. A group's satisfaction is the mean of this and its parts'.
    #[serde(flatten)]
    pub tally: Tally,
    pub satisfaction: Option<Estimate>,
    pub threshold: f64,
    /// With its baseline, if it has one.
    pub comparison: Option<Comparison>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    pub run: String,
    pub acted_in: String,
    #[serde(flatten)]
    pub figures: Figures,
}

/// By story, oldest first.
#[derive(Default)]
pub struct History(HashMap<String, Vec<HistoryEntry>>);

impl Figures {
    pub(super) fn regression(&self) -> Option<Comparison> {
        self.comparison
            .filter(|comparison| comparison.is_regression)
    }

    /// A mean of shares may fall short of an equal threshold by a rounding error.
    pub(super) fn is_enough(&self, satisfaction: Estimate) -> bool {
        satisfaction.value + 1e-9 >= self.threshold
    }
}

impl History {
    pub(super) fn add(&mut self, entry: HistoryEntry) {
        self.0
            .entry(entry.figures.id.clone())
            .or_default()
            .push(entry);
    }

    pub fn of(&self, story: &str) -> &[HistoryEntry] {
        self.0.get(story).map_or(&[], Vec::as_slice)
    }

    /// The last runs of the series before this one, together. Trajectories that were judged twice count once.
    /// Regressions are left out, or running again would make one the norm.
    pub(super) fn baseline(&self, story: &str, series: &str, acted_in: &str) -> Option<Tally> {
        let mut by_run = BTreeMap::new();
        for entry in self.of(story) {
            if entry.figures.series == series && entry.acted_in.as_str() < acted_in {
                by_run.insert(&entry.acted_in, &entry.figures);
            }
        }
        by_run.retain(|_, figures| figures.regression().is_none());
        let latest = by_run.values().rev().take(RUNS_IN_BASELINE);
        let baseline: Tally = latest.map(|figures| figures.tally).sum();
        if baseline.judged > 0 {
            Some(baseline)
        } else {
            None
        }
    }

    /// A warning for an active story that has changed under the same version. A draft may change freely.
    pub fn stale_version(&self, story: &Story) -> Option<Problem> {
        let first = self.of(&story.id).iter().find(|entry| {
            (entry.figures.version, entry.figures.status) == (story.version(), Status::Active)
        })?;
        if story.status != Status::Active || first.figures.fingerprint == story.fingerprint() {
            return None;
        }
        let message = format!(
            "the story has changed since version {} was first scored; raise `version`, and say why in `changelog`",
            story.version()
        );
        Some(story.problem(story.id.line, message))
    }
}
