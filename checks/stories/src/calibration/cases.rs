//! Trajectories whose right verdict is known, since each was built to have it.

use serde::Deserialize;
use serde_json::Value;
use setpiece_checks::source::{At, Invalid, Source};

use crate::judge_config::Require;
use crate::story::Story;
use crate::verdict::{Finding, is_satisfactory};

const CASES: &str = include_str!("../../calibration.yaml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    pub(super) story: Story,
    pub(super) cases: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Case {
    pub name: String,
    /// For each criterion and then each anti-pattern.
    pub truth: At<Vec<bool>>,
    pub events: Vec<Value>,
}

/// The cases that come with Setpiece.
pub fn suites() -> Vec<Suite> {
    let source = Source {
        name: "calibration.yaml".into(),
        text: CASES.into(),
    };
    read_suites(&source).expect("the bundled cases are valid")
}

pub fn read_suites(source: &Source) -> Result<Vec<Suite>, Invalid> {
    let suites: Vec<Suite> = source.yaml()?;
    let mut problems = Vec::new();
    if suites.iter().all(|suite| suite.cases.is_empty()) {
        problems.push(source.problem(1, "there are no cases"));
    }
    for suite in &suites {
        let statements = suite.story.claims().len();
        for Case { truth, .. } in &suite.cases {
            if statements == 0 || truth.len() != statements {
                let message = format!(
                    "`truth` needs a value for each criterion and anti-pattern, and the story has {statements}"
                );
                problems.push(source.problem(truth.line, message));
            }
        }
    }
    Invalid::if_any(problems)?;
    Ok(suites)
}

impl Suite {
    pub fn case_count(&self) -> usize {
        self.cases.len()
    }

    pub(super) fn should_satisfy(&self, case: &Case) -> bool {
        let mut findings = Vec::new();
        for (claim, &is_true) in self.story.claims().into_iter().zip(case.truth.iter()) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_of_each_storys_cases_satisfy_so_that_no_constant_answer_does_well() {
        let suites = suites();
        assert!(suites.iter().map(Suite::case_count).sum::<usize>() >= 20);
        for suite in suites {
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
