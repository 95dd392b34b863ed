//! Trying a judge on trajectories whose right verdict is known, since each was built to have it.

use std::fmt;

use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Story;
use super::config::Require;
use super::judge::Judge;
use super::model::Tokens;
use super::stats::{Estimate, Tally};
use super::trajectory::{Leg, Trajectory};
use super::verdict::{Finding, is_satisfactory};
use setpiece_checks::source::Source;

const CASES: &str = include_str!("../calibration.yaml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    story: Story,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    /// For each criterion and then each anti-pattern.
    truth: Vec<bool>,
    events: Vec<Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    pub name: String,
    pub should_satisfy: bool,
    pub is_satisfactory: Option<bool>,
    /// The statements that the judge got wrong.
    pub misread: Vec<Finding>,
    pub error: Option<String>,
    #[serde(skip)]
    statements: u64,
    #[serde(skip)]
    tokens: Tokens,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Calibration {
    /// Of all cases. One with no verdict counts against the judge.
    pub agreement: Option<Estimate>,
    pub agreed: usize,
    pub false_passes: usize,
    pub false_failures: usize,
    pub no_verdict: usize,
    /// In the cases that got a verdict.
    pub statements: u64,
    pub statements_misread: u64,
    pub tokens: Tokens,
    pub cases: Vec<Trial>,
}

pub fn suites() -> Vec<Suite> {
    Source {
        name: "calibration.yaml".into(),
        text: CASES.into(),
    }
    .yaml()
    .expect("the bundled cases are valid")
}

impl Suite {
    pub fn case_count(&self) -> usize {
        self.cases.len()
    }

    fn should_satisfy(&self, case: &Case) -> bool {
        let finding = |(claim, is_true): (_, &bool)| Finding {
            claim,
            is_true: *is_true,
            event: None,
            quote: String::new(),
            reason: String::new(),
        };
        is_satisfactory(
            &self
                .story
                .claims()
                .into_iter()
                .zip(&case.truth)
                .map(finding)
                .collect::<Vec<_>>(),
            Require::All,
        )
    }
}

impl Judge<'_> {
    /// Its `require` must be `all`, which the cases were built for.
    pub async fn calibrate(
        &self,
        suites: &[Suite],
        jobs: usize,
        watcher: impl Fn(&Trial),
    ) -> Calibration {
        let cases = suites.iter().flat_map(|suite| {
            suite
                .cases
                .iter()
                .map(move |case| self.try_case(suite, case))
        });
        let cases: Vec<_> = stream::iter(cases)
            .buffered(jobs)
            .inspect(watcher)
            .collect()
            .await;
        let count = |should, is| {
            cases
                .iter()
                .filter(|it| it.should_satisfy == should && it.is_satisfactory == Some(is))
                .count()
        };
        let mut tokens = Tokens::default();
        cases.iter().for_each(|trial| tokens += trial.tokens);
        Calibration {
            agreement: cases
                .iter()
                .map(|it| it.is_satisfactory == Some(it.should_satisfy))
                .collect::<Tally>()
                .estimate(),
            agreed: count(true, true) + count(false, false),
            false_passes: count(false, true),
            false_failures: count(true, false),
            no_verdict: cases.iter().filter(|it| it.error.is_some()).count(),
            statements: cases.iter().map(|it| it.statements).sum(),
            statements_misread: cases.iter().map(|it| it.misread.len() as u64).sum(),
            tokens,
            cases,
        }
    }

    /// An outage says nothing of how well the model judges.
    pub fn check_for(&self, suites: &[Suite]) -> super::Result<()> {
        suites.iter().try_for_each(|suite| self.check(&suite.story))
    }

    async fn try_case(&self, suite: &Suite, case: &Case) -> Trial {
        let leg = Leg {
            story: suite.story.id.clone(),
            events: case.events.clone(),
            ..Leg::default()
        };
        let mut tokens = Tokens::default();
        let judgment = self
            .judge(
                &suite.story,
                &Trajectory {
                    legs: vec![leg],
                    ..Trajectory::default()
                },
                &mut tokens,
            )
            .await;
        let findings = || judgment.iter().flat_map(|judgment| &judgment.findings);
        Trial {
            name: format!("{}: {}", *suite.story.id, case.name),
            should_satisfy: suite.should_satisfy(case),
            is_satisfactory: judgment
                .as_ref()
                .ok()
                .map(|judgment| judgment.is_satisfactory),
            misread: findings()
                .zip(&case.truth)
                .filter(|(it, truth)| it.is_true != **truth)
                .map(|(it, _)| it.clone())
                .collect(),
            statements: findings().count() as u64,
            error: judgment.as_ref().err().cloned(),
            tokens,
        }
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = match self.is_satisfactory {
            None => "no verdict",
            Some(verdict) if verdict == self.should_satisfy => "agrees",
            Some(true) => "FALSE PASS",
            Some(false) => "FALSE FAILURE",
        };
        write!(f, "{label:<15}{}", self.name)?;
        self.error
            .iter()
            .try_for_each(|cause| write!(f, ": {cause}"))
    }
}

impl fmt::Display for Calibration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            agreed,
            false_passes,
            false_failures,
            no_verdict,
            statements,
            tokens,
            ..
        } = self;
        let agreement = self.agreement.map(|it| it.to_string()).unwrap_or_default();
        writeln!(
            f,
            "{agreed} of {} verdicts agree: {agreement}. A coin would get 50%.",
            self.cases.len()
        )?;
        writeln!(
            f,
            "False passes: {false_passes}. False failures: {false_failures}. No verdict: {no_verdict}."
        )?;
        write!(
            f,
            "{} of {statements} statements were read right. {tokens}.",
            statements - self.statements_misread
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_of_each_storys_cases_satisfy_so_that_no_constant_answer_does_well() {
        let suites = suites();
        assert!(suites.iter().map(Suite::case_count).sum::<usize>() >= 20);
        for suite in suites {
            assert!(
                suite
                    .cases
                    .iter()
                    .all(|case| case.truth.len() == suite.story.claims().len())
            );
            assert_eq!(
                2 * suite
                    .cases
                    .iter()
                    .filter(|case| suite.should_satisfy(case))
                    .count(),
                suite.cases.len()
            );
        }
    }
}
