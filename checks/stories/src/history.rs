//! Past scores: `history/<run>.json`. A file for each run never conflicts in a merge, and holds none of the app's data.

use std::collections::{BTreeMap, HashMap};
use std::io;

use serde::{Deserialize, Serialize};
use setpiece_common::json;

use super::stats::{Comparison, Estimate, Tally};
use super::store::write_whole;
use super::store::{FORMAT, Manifest, Store, check_format, listing, read};
use super::{Status, Story};
use setpiece_checks::source::Problem;

/// Those under their threshold too: keeping only the ones that passed would make a baseline too good to be met.
const RUNS_IN_BASELINE: usize = 10;

/// One story's score in one run.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mark {
    pub id: String,
    pub version: u32,
    pub status: Status,
    /// Of the story's content.
    pub fingerprint: String,
    /// The same for scores that can be compared: one version, one kind of actor, one judge.
    pub series: String,
    /// The model's name.
    pub judge: String,
    /// Of its own trajectories. A group's satisfaction is the mean of this and its parts'.
    #[serde(flatten)]
    pub tally: Tally,
    pub satisfaction: Option<Estimate>,
    pub threshold: f64,
    /// With its baseline, if it has one.
    pub comparison: Option<Comparison>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    format: u32,
    run: String,
    acted_in: String,
    stories: Vec<Mark>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Point {
    pub run: String,
    pub acted_in: String,
    #[serde(flatten)]
    pub mark: Mark,
}

/// By story, oldest first.
#[derive(Default)]
pub struct History(HashMap<String, Vec<Point>>);

impl Mark {
    pub(super) fn regression(&self) -> Option<Comparison> {
        self.comparison
            .filter(|comparison| comparison.is_regression)
    }

    /// A mean of shares may fall short of an equal threshold by a rounding error.
    pub(super) fn is_enough(&self, satisfaction: Estimate) -> bool {
        satisfaction.value + 1e-9 >= self.threshold
    }
}

impl Store {
    pub fn history(&self) -> io::Result<History> {
        let mut history = History::default();
        for path in listing(&self.0.join("history"))?
            .iter()
            .filter(|path| path.extension().is_some_and(|it| it == "json"))
        {
            let Some(Entry {
                format,
                run,
                acted_in,
                stories,
            }) = read(path)?
            else {
                continue;
            };
            check_format(format, path)?;
            stories.into_iter().for_each(|mark| {
                history.add(Point {
                    run: run.clone(),
                    acted_in: acted_in.clone(),
                    mark,
                })
            });
        }
        Ok(history)
    }

    pub fn remember(&self, manifest: &Manifest, stories: Vec<Mark>) -> io::Result<()> {
        let entry = Entry {
            format: FORMAT,
            run: manifest.id.clone(),
            acted_in: manifest.acted_in.clone(),
            stories,
        };
        if entry.stories.is_empty() {
            return Ok(());
        }
        write_whole(
            &self.0.join(format!("history/{}.json", manifest.id)),
            json::text(&entry) + "\n",
        )
    }
}

impl History {
    pub(super) fn add(&mut self, point: Point) {
        self.0.entry(point.mark.id.clone()).or_default().push(point);
    }

    pub fn of(&self, story: &str) -> &[Point] {
        self.0.get(story).map_or(&[], Vec::as_slice)
    }

    /// The last runs of the series before this one, together. Trajectories that were judged twice count once.
    /// Regressions are left out, or running again would make one the norm.
    pub(super) fn baseline(&self, story: &str, series: &str, acted_in: &str) -> Option<Tally> {
        let earlier = self
            .of(story)
            .iter()
            .filter(|point| point.mark.series == series && *point.acted_in < *acted_in);
        let marks: BTreeMap<_, _> = earlier
            .map(|point| (&point.acted_in, &point.mark))
            .collect();
        let tallies = marks
            .into_values()
            .filter(|mark| mark.regression().is_none())
            .map(|mark| mark.tally);
        Some(tallies.rev().take(RUNS_IN_BASELINE).sum::<Tally>()).filter(|tally| tally.judged > 0)
    }

    /// A warning for an active story that has changed under the same version. A draft may change freely.
    pub fn stale_version(&self, story: &Story) -> Option<Problem> {
        let first = self.of(&story.id).iter().find(|point| {
            (point.mark.version, point.mark.status) == (story.version(), Status::Active)
        })?;
        let message = format!(
            "the story has changed since version {} was first scored; raise `version`, and say why in `changelog`",
            story.version()
        );
        (story.status == Status::Active && first.mark.fingerprint != story.fingerprint())
            .then(|| story.problem(story.id.line, message))
    }
}
