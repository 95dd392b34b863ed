//! Judging the cases, and counting how many verdicts are right.

use std::fmt;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use setpiece_checks::error::describe;

use super::cases::{Case, Suite};
use crate::chat::Tokens;
use crate::error::ModelError;
use crate::judge::Judge;
use crate::stats::{Estimate, Tally};
use crate::trajectory::{Leg, Trajectory};
use crate::verdict::Finding;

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
                .zip(case.truth.iter())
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
