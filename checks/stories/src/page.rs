//! A run as one HTML file, with no script and nothing to load.

use askama::Template;
use setpiece_checks::error::describe;
use setpiece_common::json::plain;

use crate::history::History;
use crate::score::{Score, Summary};
use crate::stats::{Estimate, percent};
use crate::store::{Record, Run, time_of};
use crate::trajectory::{Screenshot, Trajectory};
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
    /// As a `data:` URL.
    screenshot: Option<String>,
}

pub fn render(run: &Run, summary: &Summary, history: &History) -> Result<String, askama::Error> {
    Page {
        run,
        summary,
        history,
    }
    .render()
}

/// How far from the top of the chart a share is drawn.
fn y(share: f64) -> f64 {
    ((1.0 - share) * HEIGHT * 10.0).round() / 10.0
}

fn badge_class(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Skipped => "plain",
        Outcome::Passed => "good",
        Outcome::Error => "warn",
        Outcome::Failed => "bad",
    }
}

impl Page<'_> {
    fn dots(&self, score: &Score) -> Vec<Dot> {
        let all = self.history.of(&score.figures.id);
        let end = all.partition_point(|entry| entry.run <= self.summary.run);
        let entries = &all[end.saturating_sub(RUNS_IN_CHART)..end];
        let x = |index: usize| ((index as f64 + 0.5) * WIDTH / entries.len() as f64).round();

        let mut dots = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let figures = &entry.figures;
            let Some(estimate) = figures.satisfaction else {
                continue;
            };
            let mut dot = Dot {
                x: x(index),
                estimate,
                is_enough: figures.is_enough(estimate),
                version: Some(figures.version),
                from: None,
                title: format!(
                    "{}, version {}, judged by {}: {estimate}",
                    time_of(&entry.run),
                    figures.version,
                    figures.judge
                ),
            };
            if index > 0 {
                let before = &entries[index - 1].figures;
                if before.version == figures.version {
                    dot.version = None;
                }
                if before.series == figures.series
                    && let Some(satisfaction) = before.satisfaction
                {
                    dot.from = Some((x(index - 1), y(satisfaction.value)));
                }
            }
            dots.push(dot);
        }
        dots
    }

    /// Read one at a time, as they are written out.
    fn records(&self, score: &Score) -> impl Iterator<Item = (u32, Record)> {
        let read = |number| {
            self.run
                .record(&score.figures.id, number)
                .unwrap_or_else(|error| Record {
                    error: Some(describe(&error)),
                    ..Record::default()
                })
        };
        let records = (1..=self.run.manifest.setup.runs).map(move |number| (number, read(number)));
        records.filter(|(_, record)| record.trajectory.is_some() || record.error.is_some())
    }
}

fn lines(trajectory: &Trajectory) -> Vec<Line> {
    let mut lines = Vec::new();
    for (first, leg) in trajectory.numbered() {
        for (index, event) in leg.events.iter().enumerate() {
            let has_heading = index == 0 && trajectory.legs.len() > 1;
            let fields = match event.as_object() {
                Some(fields) => fields
                    .iter()
                    .map(|(name, value)| (name.replace('_', " "), plain(value)))
                    .collect(),
                None => vec![(String::new(), plain(event))],
            };
            lines.push(Line {
                number: first + index,
                story: has_heading.then(|| leg.story.clone()),
                thought: leg.thoughts.get(index).filter(|it| !it.is_empty()).cloned(),
                fields,
                screenshot: leg.screenshots.get(&index).map(Screenshot::data_url),
            });
        }
    }
    lines
}
