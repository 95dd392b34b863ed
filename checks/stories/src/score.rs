//! From verdicts to a story's outcome, and how that is told.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use setpiece_checks::report::{Check, Detail, Outcome, Report, Step};
use setpiece_common::text::shortened;

use crate::chat::Tokens;
use crate::history::Figures;
use crate::manifest::Manifest;
use crate::stats::{Comparison, Estimate, Tally, percent};
use crate::story::Story;
use crate::verdict::{Finding, Judgment};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Score {
    #[serde(flatten)]
    pub figures: Figures,
    pub domain: String,
    pub file: String,
    pub outcome: Outcome,
    pub meets_threshold: bool,
    /// For a group, each part's id and outcome.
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
    /// The score of a story that has not run.
    pub(super) fn new(story: &Story, series: String, judge: String, threshold: f64) -> Self {
        Self {
            figures: Figures {
                id: story.id.value.clone(),
                version: story.version(),
                status: story.status,
                fingerprint: story.fingerprint(),
                series,
                judge,
                tally: Tally::default(),
                satisfaction: None,
                threshold,
                comparison: None,
            },
            domain: story.domain.value.clone(),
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

    pub(super) fn count_error(&mut self, cause: String) {
        *self.errors.entry(cause).or_default() += 1;
    }

    pub(super) fn count_verdict(&mut self, trajectory: u32, judgment: Judgment) {
        self.figures.tally.judged += 1;
        if judgment.is_satisfactory {
            self.figures.tally.satisfactory += 1;
            return;
        }
        for finding in judgment.findings {
            if finding.is_bad() {
                self.count_shortfall(trajectory, finding);
            }
        }
    }

    fn count_shortfall(&mut self, trajectory: u32, finding: Finding) {
        let known = self
            .shortfalls
            .iter_mut()
            .find(|known| known.finding.claim.is_same_statement(&finding.claim));
        let Some(known) = known else {
            self.shortfalls.push(Shortfall {
                times: 1,
                trajectory,
                finding,
            });
            return;
        };
        known.times += 1;
        // Trajectories end in any order, and the one with the lowest number is shown.
        if trajectory <= known.trajectory {
            known.trajectory = trajectory;
            known.finding = finding;
        }
    }

    /// With trajectories that have no verdict, a story fails only if no verdict of theirs could have saved it.
    pub(super) fn conclude(
        &mut self,
        parts: &[Score],
        baseline: Option<Tally>,
        stories_compared: usize,
    ) {
        let tally = self.figures.tally;
        let unjudged: u64 = self.errors.values().sum();
        let is_enough =
            |estimate: Option<Estimate>| estimate.is_none_or(|it| self.figures.is_enough(it));
        let at_best = Tally {
            satisfactory: tally.satisfactory + unjudged,
            judged: tally.judged + unjudged,
        };
        let is_whole = unjudged == 0 && parts.iter().all(Self::is_whole);
        let satisfaction = Estimate::mean(
            parts
                .iter()
                .filter_map(|part| part.figures.satisfaction)
                .chain(tally.estimate()),
        );
        let falls_short = !is_enough(at_best.estimate()) || (is_whole && !is_enough(satisfaction));

        self.figures.satisfaction = satisfaction;
        self.meets_threshold =
            is_whole && !falls_short && parts.iter().all(|part| part.meets_threshold);
        self.figures.comparison = match baseline {
            Some(baseline) if unjudged == 0 && tally.judged > 0 => {
                Some(tally.compare(baseline, stories_compared))
            }
            _ => None,
        };
        self.parts = parts
            .iter()
            .map(|part| (part.figures.id.clone(), part.outcome))
            .collect();
        self.shortfalls
            .sort_by_key(|it| (std::cmp::Reverse(it.times), it.finding.claim.line));
        self.outcome = if falls_short || self.regression().is_some() {
            Outcome::Failed
        } else if unjudged > 0 {
            Outcome::Error
        } else {
            Outcome::Passed
        };
        for part in parts {
            self.outcome = self.outcome.max(part.outcome);
        }
    }

    /// Every trajectory has a verdict, and every part has run.
    pub(super) fn is_whole(&self) -> bool {
        self.figures.satisfaction.is_some()
            && self.errors.is_empty()
            && self
                .parts
                .iter()
                .all(|(_, outcome)| matches!(outcome, Outcome::Passed | Outcome::Failed))
    }

    pub fn regression(&self) -> Option<String> {
        let Comparison { baseline, p, .. } = self.figures.regression()?;
        Some(format!(
            "a regression from {} ({baseline}) in earlier runs, p = {p:.1e}",
            percent(baseline.estimate()?.value)
        ))
    }

    pub fn headline(&self) -> String {
        let Figures {
            tally,
            satisfaction,
            threshold,
            ..
        } = &self.figures;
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
        let mut remarks = Vec::new();
        if let Some(regression) = self.regression() {
            remarks.push(regression);
        }
        if !self.parts.is_empty() {
            let mut parts = Vec::new();
            for (id, outcome) in &self.parts {
                parts.push(format!("{id} {outcome}"));
            }
            if self.figures.tally.judged > 0 {
                parts.push(format!("its own criteria {}", self.figures.tally));
            }
            remarks.push(format!("parts: {}", parts.join(", ")));
        }
        if self.faults_injected > 0 {
            remarks.push(format!("faults injected: {}", self.faults_injected));
        }
        for shortfall in &self.shortfalls {
            match shortfall.finding.claim.part_of(&self.figures.id) {
                Some(part) => remarks.push(format!("{part}: {shortfall}")),
                None => remarks.push(shortfall.to_string()),
            }
        }
        // Causes that name an instance all differ, so only a few are shown.
        const CAUSES_SHOWN: usize = 3;
        for (cause, times) in self.errors.iter().take(CAUSES_SHOWN) {
            let cause = cause.replace('\n', "\n  ");
            remarks.push(format!("no verdict for {times}: {cause}"));
        }
        if self.errors.len() > CAUSES_SHOWN {
            let more = self.errors.len() - CAUSES_SHOWN;
            remarks.push(format!("and {more} more causes"));
        }
        remarks
    }

    fn check(&self) -> Check {
        let detail =
            Detail::with_message([vec![self.headline()], self.remarks()].concat().join("\n"));
        let outcome = self.outcome;
        let duration_ms = self.duration_ms;
        let step = Step {
            name: self.figures.id.clone(),
            outcome,
            duration_ms,
            detail,
        };
        Check {
            name: format!("{}/{}", self.domain, self.figures.id),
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
            self.figures.id,
            self.figures.version,
            self.headline()
        )?;
        for remark in self.remarks() {
            write!(f, "\n        {}", remark.replace('\n', "\n        "))?;
        }
        Ok(())
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let finding = &self.finding;
        let label = finding.label();
        let times = match self.times {
            1 => "once".to_owned(),
            times => format!("{times} times"),
        };
        writeln!(f, "{label} {times}: {}", finding.claim.shown())?;
        write!(f, "  trajectory {}", self.trajectory)?;
        if let Some(event) = finding.event {
            write!(f, ", event {event}")?;
        }
        let evidence = finding.evidence().replace('\n', " ");
        write!(f, ": {}", shortened(&evidence, 300))
    }
}

impl Summary {
    pub(super) fn new(manifest: &Manifest, stories: Vec<Score>, tokens: Tokens) -> Self {
        let mut domains = BTreeMap::<_, Vec<_>>::new();
        for score in &stories {
            if let Some(estimate) = score.figures.tally.estimate() {
                domains
                    .entry(score.domain.clone())
                    .or_default()
                    .push(estimate);
            }
        }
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
    pub fn figures(&self) -> Vec<Figures> {
        let is_settled = |score: &&Score| {
            score.errors.is_empty() && score.parts.iter().all(|(_, it)| *it != Outcome::Error)
        };
        self.stories
            .iter()
            .filter(is_settled)
            .filter(|score| score.figures.satisfaction.is_some())
            .map(|score| score.figures.clone())
            .collect()
    }
}
