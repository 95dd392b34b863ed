//! From the judge's answers to a verdict, by rule.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use setpiece_common::json::regex;

use crate::error::UnusableAnswer;
use crate::judge_config::Require;
use crate::quote::{has_words, is_in_event};
use crate::story::Story;
use crate::trajectory::is_cut;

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
    /// The text as the judge read it, if it has tokens. They differ from one trajectory to the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filled: Option<String>,
}

impl Claim {
    pub fn shown(&self) -> &str {
        self.filled.as_ref().unwrap_or(&self.text)
    }

    /// The part that makes this claim, unless it is one of `story`'s own.
    pub fn part_of(&self, story: &str) -> Option<&str> {
        (self.story != story).then_some(&self.story)
    }

    /// Whether both are the same statement of a story, in whichever trajectories.
    pub fn is_same_statement(&self, other: &Self) -> bool {
        self.story == other.story && self.line == other.line && self.text == other.text
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    #[serde(flatten)]
    pub claim: Claim,
    pub is_true: bool,
    pub event: Option<usize>,
    /// It has been found in that event.
    pub quote: String,
    pub reason: String,
}

#[derive(Deserialize)]
pub(super) struct Answer {
    event: usize,
    quote: String,
    reason: String,
    is_true: bool,
    /// It is asked for only if a body was cut.
    depends_on_cut: Option<bool>,
}

/// A finding, which may have come out the other way if no body had been cut.
pub(super) struct Verified {
    pub finding: Finding,
    pub is_open: bool,
}

impl Answer {
    /// Made-up evidence is nonsense. `events` are by their numbers.
    pub fn verify(
        self,
        claim: Claim,
        events: &BTreeMap<usize, &Value>,
    ) -> Result<Verified, UnusableAnswer> {
        let cited = events.get(&self.event);
        // Event 0 is how the model says that no event shows the statement.
        if cited.is_none() && self.event > 0 {
            return Err(UnusableAnswer::UnknownEvent(self.event));
        }
        let label = format!("Event {}:", self.event);
        let quote = self.quote.strip_prefix(&label).unwrap_or(&self.quote);
        if self.is_true && (cited.is_none() || !has_words(quote)) {
            return Err(UnusableAnswer::NoQuote);
        }
        if has_words(quote) && !cited.is_some_and(|event| is_in_event(quote, event)) {
            return Err(UnusableAnswer::FalseQuote);
        }
        let is_open = events.values().any(|event| is_cut(event))
            && self.may_rest_on_absence(&claim, cited.is_some_and(|event| is_cut(event)));
        let finding = Finding {
            claim,
            is_true: self.is_true,
            event: cited.map(|_| self.event),
            quote: self.quote,
            reason: self.reason,
        };
        Ok(Verified { finding, is_open })
    }

    /// The judge is asked this, but where its answer would let a trajectory pass, its word is not enough.
    fn may_rest_on_absence(&self, claim: &Claim, cites_cut_body: bool) -> bool {
        static ABOUT_THE_WHOLE: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"(?i)n['’]t\b|\b(no|not|none|nothing|nobody|never|neither|cannot|without|lacks?|gone|absent|missing|only|all|every|each|once|exactly)\b",
            )
        });
        if self.depends_on_cut == Some(true) {
            return true;
        }
        if claim.is_anti_pattern {
            return !self.is_true;
        }
        // To show that a list has no Teapot, the judge may cite the event that removed it, and not the list.
        let is_unanswered = cites_cut_body && self.depends_on_cut.is_none();
        self.is_true && (is_unanswered || ABOUT_THE_WHOLE.is_match(&claim.text))
    }
}

/// The verdict, if it is the same however the open findings would come out.
pub(super) fn settled_verdict(findings: &[Verified], require: Require) -> Option<bool> {
    let verdict_if = |open_ones_are_bad: bool| {
        let mut assumed = Vec::new();
        for Verified { finding, is_open } in findings {
            let mut finding = finding.clone();
            if *is_open {
                finding.is_true = open_ones_are_bad == finding.claim.is_anti_pattern;
            }
            assumed.push(finding);
        }
        is_satisfactory(&assumed, require)
    };
    let at_worst = verdict_if(true);
    (at_worst == verdict_if(false)).then_some(at_worst)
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
            story: self.id.value.clone(),
            line: it.line,
            is_anti_pattern,
            text: it.0.clone(),
            filled: None,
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
