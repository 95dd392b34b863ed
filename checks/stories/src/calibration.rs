//! Trying a judge on trajectories whose right verdict is known, since each was built to have it.

use std::fmt;

use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use setpiece_checks::error::describe;

use crate::chat::Tokens;
use crate::error::ModelError;
use crate::judge::Judge;
use crate::judge_config::Require;
use crate::stats::{Estimate, Tally};
use crate::story::Story;
use crate::trajectory::{Leg, Trajectory};
use crate::verdict::{Finding, is_satisfactory};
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
pub struct CaseResult {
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
    pub cases: Vec<CaseResult>,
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
        let mut findings = Vec::new();
        for (claim, &is_true) in self.story.claims().into_iter().zip(&case.truth) {
            findings.push(Finding {
                claim,
                is_true,
                event: None,
                quote: String::new(),
                reason: String::new(),
            });
        }
        is_satisfactory(&findings, Require::All)
    }
}

impl Judge<'_> {
    /// Its `require` must be `all`, which the cases were built for.
    pub async fn calibrate(
        &self,
        suites: &[Suite],
        jobs: usize,
        on_progress: impl Fn(&CaseResult),
    ) -> Calibration {
        let cases = suites.iter().flat_map(|suite| {
            suite
                .cases
                .iter()
                .map(move |case| self.try_case(suite, case))
        });
        let cases: Vec<_> = stream::iter(cases)
            .buffered(jobs)
            .inspect(on_progress)
            .collect()
            .await;
        let count = |should, is| {
            cases
                .iter()
                .filter(|it| it.should_satisfy == should && it.is_satisfactory == Some(is))
                .count()
        };
        let mut tokens = Tokens::default();
        for case in &cases {
            tokens += case.tokens;
        }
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

    /// Fails after an outage, which says nothing of how well the model judges.
    pub fn check_reachable_for(&self, suites: &[Suite]) -> Result<(), ModelError> {
        for suite in suites {
            self.check_reachable(&suite.story)?;
        }
        Ok(())
    }

    async fn try_case(&self, suite: &Suite, case: &Case) -> CaseResult {
        let leg = Leg {
            story: suite.story.id.value.clone(),
            events: case.events.clone(),
            ..Leg::default()
        };
        let mut tokens = Tokens::default();
        let trajectory = Trajectory {
            legs: vec![leg],
            ..Trajectory::default()
        };
        let judgment = self.judge(&suite.story, &trajectory, &mut tokens).await;
        let findings = || judgment.iter().flat_map(|judgment| &judgment.findings);
        CaseResult {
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
            error: judgment.as_ref().err().map(|error| describe(error)),
            tokens,
        }
    }
}

impl fmt::Display for CaseResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = match self.is_satisfactory {
            None => "no verdict",
            Some(verdict) if verdict == self.should_satisfy => "agrees",
            Some(true) => "FALSE PASS",
            Some(false) => "FALSE FAILURE",
        };
        write!(f, "{label:<15}{}", self.name)?;
        if let Some(cause) = &self.error {
            write!(f, ": {cause}")?;
        }
        Ok(())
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
