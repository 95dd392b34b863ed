//! From verdicts to a story's outcome, and how that is told.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use setpiece_common::text::shortened;

use super::history::Mark;
use super::model::Tokens;
use super::stats::{Comparison, Estimate, Tally, percent};
use super::store::Manifest;
use super::verdict::{Finding, Judgment};
use super::{Result, Story};
use setpiece_checks::report::{Check, Detail, Outcome, Report, Step};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Score {
    #[serde(flatten)]
    pub mark: Mark,
    pub domain: String,
    pub file: String,
    pub outcome: Outcome,
    pub meets_threshold: bool,
    /// A group's.
    pub parts: Vec<(String, Outcome)>,
    /// The most frequent first.
    pub shortfalls: Vec<Shortfall>,
    /// Why trajectories have no verdict, and how many.
    pub errors: BTreeMap<String, u64>,
    pub faults_injected: usize,
    pub duration_ms: f64,
}

/// An unmet criterion or a matched anti-pattern, with its first case.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Shortfall {
    pub times: u64,
    pub trajectory: u32,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub run: String,
    pub outcome: Outcome,
    pub seed: u32,
    pub tokens: Tokens,
    /// Each is the mean of its stories. A group's parts count once.
    pub domains: BTreeMap<String, Estimate>,
    pub stories: Vec<Score>,
}

impl Score {
    /// Of a story that has not run.
    pub(super) fn new(story: &Story, series: String, judge: String, threshold: f64) -> Self {
        let (id, version, fingerprint) = (story.id.clone(), story.version(), story.fingerprint());
        Self {
            mark: Mark {
                id,
                version,
                status: story.status,
                fingerprint,
                series,
                judge,
                tally: Tally::default(),
                satisfaction: None,
                threshold,
                comparison: None,
            },
            domain: story.domain.clone(),
            file: story.file.clone(),
            outcome: Outcome::Skipped,
            meets_threshold: false,
            parts: Vec::new(),
            shortfalls: Vec::new(),
            errors: BTreeMap::new(),
            faults_injected: 0,
            duration_ms: 0.0,
        }
    }

    pub(super) fn count(&mut self, trajectory: u32, judgment: Result<Judgment>) {
        let judgment = match judgment {
            Ok(judgment) => judgment,
            Err(cause) => return *self.errors.entry(cause).or_default() += 1,
        };
        self.mark.tally.judged += 1;
        self.mark.tally.satisfactory += u64::from(judgment.is_satisfactory);
        for finding in judgment
            .findings
            .into_iter()
            .filter(|finding| finding.is_bad() && !judgment.is_satisfactory)
        {
            match self
                .shortfalls
                .iter_mut()
                .find(|known| known.finding.claim == finding.claim)
            {
                Some(known) if known.trajectory < trajectory => known.times += 1,
                Some(known) => {
                    *known = Shortfall {
                        times: known.times + 1,
                        trajectory,
                        finding,
                    }
                }
                None => self.shortfalls.push(Shortfall {
                    times: 1,
                    trajectory,
                    finding,
                }),
            }
        }
    }

    /// With trajectories that have no verdict, a story fails only if no verdict of theirs could have saved it.
    pub(super) fn conclude(
        &mut self,
        parts: &[Score],
        baseline: Option<Tally>,
        stories_compared: usize,
    ) {
        let (tally, unjudged) = (self.mark.tally, self.errors.values().sum::<u64>());
        let is_enough =
            |estimate: Option<Estimate>| estimate.is_none_or(|it| self.mark.is_enough(it));
        let at_best = Tally {
            satisfactory: tally.satisfactory + unjudged,
            judged: tally.judged + unjudged,
        };
        let is_whole = unjudged == 0 && parts.iter().all(Self::is_whole);
        let satisfaction = Estimate::mean(
            parts
                .iter()
                .filter_map(|part| part.mark.satisfaction)
                .chain(tally.estimate()),
        );
        let falls_short = !is_enough(at_best.estimate()) || is_whole && !is_enough(satisfaction);

        self.mark.satisfaction = satisfaction;
        self.meets_threshold =
            is_whole && !falls_short && parts.iter().all(|part| part.meets_threshold);
        self.mark.comparison = baseline
            .filter(|_| unjudged == 0 && tally.judged > 0)
            .map(|baseline| tally.compare(baseline, stories_compared));
        self.parts = parts
            .iter()
            .map(|part| (part.mark.id.clone(), part.outcome))
            .collect();
        self.shortfalls
            .sort_by_key(|it| (std::cmp::Reverse(it.times), it.finding.claim.line));
        let own = match () {
            () if falls_short || self.regression().is_some() => Outcome::Failed,
            () if unjudged > 0 => Outcome::Error,
            () => Outcome::Passed,
        };
        self.outcome = parts
            .iter()
            .map(|part| part.outcome)
            .fold(own, Outcome::max);
    }

    /// Every trajectory has a verdict, and every part has run.
    pub(super) fn is_whole(&self) -> bool {
        self.mark.satisfaction.is_some()
            && self.errors.is_empty()
            && self
                .parts
                .iter()
                .all(|(_, outcome)| matches!(outcome, Outcome::Passed | Outcome::Failed))
    }

    pub fn regression(&self) -> Option<String> {
        let Comparison { baseline, p, .. } = self.mark.regression()?;
        Some(format!(
            "a regression from {} ({baseline}) in earlier runs, p = {p:.1e}",
            percent(baseline.estimate()?.value)
        ))
    }

    pub fn headline(&self) -> String {
        let Mark {
            tally,
            satisfaction,
            threshold,
            ..
        } = &self.mark;
        let basis = if self.parts.is_empty() {
            format!("{tally} satisfactory,")
        } else {
            "its parts average".into()
        };
        match satisfaction {
            Some(satisfaction) => format!("{basis} {satisfaction}; needs {}", percent(*threshold)),
            None if self.outcome == Outcome::Skipped => {
                "not run, since the story before it did not meet its threshold".into()
            }
            None => "no verdict".into(),
        }
    }

    /// All but the headline, a line or two for each thing.
    pub fn remarks(&self) -> Vec<String> {
        let parts: Vec<_> = self
            .parts
            .iter()
            .map(|(id, outcome)| format!("{id} {outcome}"))
            .collect();
        let own =
            (self.mark.tally.judged > 0).then(|| format!("its own criteria {}", self.mark.tally));
        let parts = (!parts.is_empty()).then(|| {
            format!(
                "parts: {}",
                parts.into_iter().chain(own).collect::<Vec<_>>().join(", ")
            )
        });
        let shortfalls = self.shortfalls.iter().map(
            |Shortfall {
                 times,
                 trajectory,
                 finding,
             }| {
                let event = finding
                    .event
                    .map(|event| format!(", event {event}"))
                    .unwrap_or_default();
                let evidence = shortened(&finding.evidence().replace('\n', " "), 300);
                format!(
                    "{} in {times}: {}\n  trajectory {trajectory}{event}: {evidence}",
                    finding.label(),
                    finding.claim.text
                )
            },
        );
        // Causes that name an instance all differ.
        let errors = self.errors.iter().take(3).map(|(cause, times)| {
            format!("no verdict for {times}: {}", cause.replace('\n', "\n  "))
        });
        let more =
            (self.errors.len() > 3).then(|| format!("and {} more causes", self.errors.len() - 3));
        let faults = (self.faults_injected > 0)
            .then(|| format!("faults injected: {}", self.faults_injected));
        self.regression()
            .into_iter()
            .chain(parts)
            .chain(faults)
            .chain(shortfalls)
            .chain(errors)
            .chain(more)
            .collect()
    }

    fn check(&self) -> Check {
        let detail =
            Detail::with_message([vec![self.headline()], self.remarks()].concat().join("\n"));
        let (outcome, duration_ms) = (self.outcome, self.duration_ms);
        let step = Step {
            name: self.mark.id.clone(),
            outcome,
            duration_ms,
            detail,
        };
        Check {
            name: format!("{}/{}", self.domain, self.mark.id),
            file: self.file.clone(),
            outcome,
            duration_ms,
            steps: vec![step],
        }
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:<8}{}/{} v{}: {}",
            self.outcome,
            self.domain,
            self.mark.id,
            self.mark.version,
            self.headline()
        )?;
        self.remarks()
            .iter()
            .try_for_each(|remark| write!(f, "\n        {}", remark.replace('\n', "\n        ")))
    }
}

impl Summary {
    pub(super) fn new(manifest: &Manifest, stories: Vec<Score>, tokens: Tokens) -> Self {
        let mut domains = BTreeMap::<_, Vec<_>>::new();
        stories.iter().for_each(|score| {
            domains
                .entry(score.domain.clone())
                .or_default()
                .extend(score.mark.tally.estimate())
        });
        Self {
            run: manifest.id.clone(),
            outcome: stories
                .iter()
                .map(|score| score.outcome)
                .max()
                .unwrap_or(Outcome::Skipped),
            seed: manifest.seed,
            tokens,
            domains: domains
                .into_iter()
                .filter_map(|(domain, scores)| Some((domain, Estimate::mean(scores)?)))
                .collect(),
            stories,
        }
    }

    pub fn lacks_verdicts(&self) -> bool {
        self.stories.iter().any(|score| !score.errors.is_empty())
    }

    pub fn report(&self) -> Report {
        Report::new(self.stories.iter().map(Score::check).collect())
    }

    /// For the history, which takes no score that lacks verdicts.
    pub fn marks(&self) -> Vec<Mark> {
        let is_settled = |score: &&Score| {
            score.errors.is_empty() && score.parts.iter().all(|(_, it)| *it != Outcome::Error)
        };
        self.stories
            .iter()
            .filter(is_settled)
            .filter(|score| score.mark.satisfaction.is_some())
            .map(|score| score.mark.clone())
            .collect()
    }
}
