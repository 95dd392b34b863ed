//! From the judge's answers to a verdict, by rule.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::UnusableAnswer;
use crate::judge_config::Require;
use crate::story::Story;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Judgment {
    pub is_satisfactory: bool,
    pub findings: Vec<Finding>,
}

/// A criterion or an anti-pattern, as it is written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    pub story: String,
    pub line: u64,
    pub is_anti_pattern: bool,
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    #[serde(flatten)]
    pub claim: Claim,
    pub is_true: bool,
    pub event: Option<usize>,
    /// Each word of it has been found in that event.
    pub quote: String,
    pub reason: String,
}

#[derive(Deserialize)]
pub(super) struct Answer {
    event: usize,
    quote: String,
    reason: String,
    is_true: bool,
}

impl Answer {
    /// Made-up evidence is nonsense. Words are compared one by one, since models tidy the JSON that they quote.
    pub fn verify(
        self,
        claim: Claim,
        lines: &BTreeMap<usize, String>,
    ) -> Result<Finding, UnusableAnswer> {
        let Self {
            event,
            quote,
            reason,
            is_true,
        } = self;
        let line = lines.get(&event).map(|line| line.to_lowercase());
        let words = quote
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty());
        let is_real = words
            .map(str::to_lowercase)
            .all(|word| line.as_ref().is_some_and(|line| line.contains(&word)));
        // Event 0 is how the model says that no event shows the statement.
        if line.is_none() && event > 0 {
            return Err(UnusableAnswer::UnknownEvent(event));
        }
        if is_true && (line.is_none() || quote.trim().is_empty()) {
            return Err(UnusableAnswer::NoQuote);
        }
        if !is_real {
            return Err(UnusableAnswer::FalseQuote);
        }
        Ok(Finding {
            claim,
            is_true,
            event: if line.is_some() { Some(event) } else { None },
            quote,
            reason,
        })
    }
}

impl Finding {
    pub fn evidence(&self) -> String {
        if self.quote.is_empty() {
            self.reason.clone()
        } else {
            format!("“{}” {}", self.quote, self.reason)
        }
    }

    pub fn is_bad(&self) -> bool {
        self.is_true == self.claim.is_anti_pattern
    }

    pub fn label(&self) -> &'static str {
        match (self.claim.is_anti_pattern, self.is_true) {
            (false, false) => "unmet",
            (false, true) => "met",
            (true, false) => "avoided",
            (true, true) => "anti-pattern",
        }
    }
}

impl Story {
    pub(super) fn claims(&self) -> Vec<Claim> {
        let criteria = self.satisfaction_criteria.iter().map(|it| (it, false));
        let all = criteria.chain(self.anti_patterns.iter().map(|it| (it, true)));
        all.map(|(it, is_anti_pattern)| Claim {
            story: self.id.clone(),
            line: it.line,
            is_anti_pattern,
            text: it.0.clone(),
        })
        .collect()
    }
}

pub(super) fn is_satisfactory(findings: &[Finding], require: Require) -> bool {
    let (anti_patterns, criteria): (Vec<_>, Vec<_>) =
        findings.iter().partition(|it| it.claim.is_anti_pattern);
    let met = criteria.iter().filter(|it| it.is_true).count();
    if anti_patterns.iter().any(|it| it.is_true) {
        return false;
    }
    match require {
        Require::All => met == criteria.len(),
        Require::Any => met > 0 || criteria.is_empty(),
    }
}
