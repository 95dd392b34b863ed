//! A run as one HTML file, with no script and nothing to load.

use std::io;

use askama::Template;
use serde_json::Value;
use setpiece_common::json::plain;

use super::history::{History, Point};
use super::score::{Score, Summary};
use super::stats::{Estimate, percent};
use super::store::{Record, Run, time_of};
use super::trajectory::Trajectory;
use setpiece_checks::report::Outcome;

const RUNS_IN_CHART: usize = 40;
/// The chart's plot, in its own units. Labels go around it.
const WIDTH: f64 = 800.0;
const HEIGHT: f64 = 120.0;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    run: &'a Run,
    summary: &'a Summary,
    history: &'a History,
}

struct Dot {
    x: f64,
    estimate: Estimate,
    is_enough: bool,
    /// Where a version starts.
    version: Option<u32>,
    /// Whether it can be compared with the dot before it, and where that is.
    from: Option<(f64, f64)>,
    title: String,
}

struct Line {
    number: usize,
    /// At the start of a leg.
    story: Option<String>,
    thought: Option<String>,
    fields: Vec<(String, String)>,
}

pub fn render(run: &Run, summary: &Summary, history: &History) -> io::Result<String> {
    Page {
        run,
        summary,
        history,
    }
    .render()
    .map_err(askama::Error::into_io_error)
}

fn y(share: f64) -> f64 {
    ((1.0 - share) * HEIGHT * 10.0).round() / 10.0
}

fn tone(outcome: Outcome) -> &'static str {
    ["plain", "good", "warn", "bad"][outcome as usize]
}

impl Page<'_> {
    fn dots(&self, score: &Score) -> Vec<Dot> {
        let points = self.history.of(&score.mark.id);
        let points = &points[..points.partition_point(|point| point.run <= self.summary.run)];
        let points = &points[points.len().saturating_sub(RUNS_IN_CHART)..];
        let x = |index: usize| ((index as f64 + 0.5) * WIDTH / points.len() as f64).round();
        let dot = |(index, Point { run, mark, .. }): (usize, &Point)| {
            let (estimate, before) = (
                mark.satisfaction?,
                index.checked_sub(1).map(|index| &points[index].mark),
            );
            let from = before
                .filter(|before| before.series == mark.series)
                .and_then(|before| before.satisfaction);
            Some(Dot {
                x: x(index),
                estimate,
                is_enough: mark.is_enough(estimate),
                version: before
                    .is_none_or(|before| before.version != mark.version)
                    .then_some(mark.version),
                from: from.map(|from| (x(index - 1), y(from.value))),
                title: format!(
                    "{}, version {}, judged by {}: {estimate}",
                    time_of(run),
                    mark.version,
                    mark.judge
                ),
            })
        };
        points.iter().enumerate().filter_map(dot).collect()
    }

    /// Read one at a time, as they are written out.
    fn records(&self, score: &Score) -> impl Iterator<Item = (u32, Record)> {
        let read = |number| {
            self.run
                .record(&score.mark.id, number)
                .unwrap_or_else(|error| Record {
                    error: Some(error.to_string()),
                    ..Record::default()
                })
        };
        let records = (1..=self.run.manifest.setup.runs).map(move |number| (number, read(number)));
        records.filter(|(_, record)| record.trajectory.is_some() || record.error.is_some())
    }
}

fn lines(trajectory: &Trajectory) -> Vec<Line> {
    let legs = trajectory.numbered().flat_map(|(first, leg)| {
        leg.events
            .iter()
            .enumerate()
            .map(move |(index, event)| (first, leg, index, event))
    });
    let line = |(first, leg, index, event): (usize, &super::trajectory::Leg, usize, &Value)| Line {
        number: first + index,
        story: (index == 0 && trajectory.legs.len() > 1).then(|| leg.story.clone()),
        thought: leg.thoughts.get(index).cloned(),
        fields: match event.as_object() {
            Some(fields) => fields
                .iter()
                .map(|(name, value)| (name.replace('_', " "), plain(value)))
                .collect(),
            None => vec![(String::new(), plain(event))],
        },
    };
    legs.map(line).collect()
}
