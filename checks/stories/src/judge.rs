//! Asking the model, of each of a story's statements, whether the events show it.

use std::collections::BTreeMap;

use serde_json::json;
use setpiece_checks::scope::Scope;

use crate::catalog::Catalog;
use crate::chat::{Tokens, quoted};
use crate::error::{JudgeError, ModelError};
use crate::fingerprint::fingerprint;
use crate::judge_config::{JudgeConfig, Require};
use crate::model::Model;
use crate::question::Question;
use crate::redactor::ModelRedactor;
use crate::story::Story;
use crate::trajectory::{Leg, Trajectory, is_cut};
use crate::verdict::{Answer, Judgment, Verified, settled_verdict};

const INSTRUCTIONS: &str = include_str!("../prompts/judge.md");
const ON_CUT_BODIES: &str = include_str!("../prompts/cut-bodies.md");
const ON_SCREENSHOTS: &str = include_str!("../prompts/screenshots.md");

pub struct Judge<'a> {
    pub model: &'a Model,
    pub catalog: &'a Catalog,
    /// From the command line.
    pub overrides: JudgeConfig,
}

impl Judge<'_> {
    pub fn settings(&self, story: &Story) -> JudgeConfig {
        let defaults = JudgeConfig {
            model: Some(self.model.name.clone()),
            temperature: Some(0.0),
            require: Some(Require::All),
            ..JudgeConfig::default()
        };
        self.overrides
            .clone()
            .or(self.catalog.config.judge_for(story))
            .or(defaults)
    }

    pub(super) fn model_for(&self, story: &Story) -> String {
        self.settings(story)
            .model
            .unwrap_or_else(|| self.model.name.clone())
    }

    /// Whether the models that it needs for the story still answer.
    pub fn check_reachable(&self, story: &Story) -> Result<(), ModelError> {
        for part in self.catalog.with_parts(story) {
            self.model.check_reachable(&self.model_for(part))?;
        }
        Ok(())
    }

    /// A hash of all that a story's verdicts depend on, but for the trajectories.
    pub fn fingerprint(&self, story: &Story) -> String {
        let parts = self
            .catalog
            .with_parts(story)
            .into_iter()
            .map(|it| (it.version(), it.fingerprint(), self.settings(it)));
        fingerprint(&(INSTRUCTIONS, parts.collect::<Vec<_>>()))
    }

    /// In a sequence each part is judged on its own events, and all must be satisfactory. A group's
    /// parts have been judged already.
    pub async fn judge(
        &self,
        story: &Story,
        trajectory: &Trajectory,
        tokens: &mut Tokens,
    ) -> Result<Judgment, JudgeError> {
        let legs = trajectory.numbered();
        let spans = if story.is_group() {
            vec![(story, 0..legs.len())]
        } else {
            self.catalog.spans(story)
        };
        let scope = Scope::from(&trajectory.values);
        let redactor = ModelRedactor::of(story, self.catalog);
        let mut judgment = Judgment {
            is_satisfactory: true,
            findings: Vec::new(),
        };
        let mut has_open_part = false;
        for (story, span) in spans
            .into_iter()
            .filter(|(story, _)| story.has_statements())
        {
            let legs = legs.get(span).ok_or(JudgeError::MissingPart)?;
            let findings = self
                .findings(story, legs, &scope, &redactor, tokens)
                .await?;
            match settled_verdict(&findings, self.settings(story).require.unwrap_or_default()) {
                Some(is_satisfactory) => judgment.is_satisfactory &= is_satisfactory,
                None => has_open_part = true,
            }
            judgment
                .findings
                .extend(findings.into_iter().map(|it| it.finding));
        }
        if has_open_part && judgment.is_satisfactory {
            return Err(JudgeError::CutBody);
        }
        Ok(judgment)
    }

    async fn findings(
        &self,
        story: &Story,
        legs: &[(usize, &Leg)],
        scope: &Scope,
        redactor: &ModelRedactor,
        tokens: &mut Tokens,
    ) -> Result<Vec<Verified>, JudgeError> {
        // The model is not told which statements are the good ones, so it has no side to lean to.
        let statements = story.filled_statements(scope)?;
        let mut record = String::from("Events:");
        let mut events = BTreeMap::new();
        for (first, leg) in legs {
            if legs.len() > 1 {
                record += &format!("\nIn the part {}:", quoted(&leg.story));
            }
            for (number, event) in (*first..).zip(&leg.events) {
                record += &format!("\nEvent {number}: {}", quoted(event));
                events.insert(number, event);
            }
            if !leg.chaos_injected.is_empty() {
                record += &format!(
                    "\nFaults that were injected on purpose: {}",
                    quoted(&leg.chaos_injected)
                );
            }
        }
        let own_instructions = self.settings(story).system_prompt.unwrap_or_default();
        let mut instructions = format!("{own_instructions}\n\n{INSTRUCTIONS}");
        let mut fields = vec![
            ("event", json!({ "type": "integer" })),
            ("quote", json!({ "type": "string" })),
            ("reason", json!({ "type": "string" })),
            ("is_true", json!({ "type": "boolean" })),
        ];
        if events.values().any(|event| is_cut(event)) {
            instructions += &format!("\n{ON_CUT_BODIES}");
            fields.push(("depends_on_cut", json!({ "type": "boolean" })));
        }
        let mut pictures = Vec::new();
        if self.settings(story).screenshots == Some(true) {
            pictures = screenshots(legs);
        }
        if !pictures.is_empty() {
            instructions += &format!("\n\n{ON_SCREENSHOTS}");
        }
        let question = Question {
            instructions: instructions.trim().into(),
            answer_name: "judgment",
            fields,
            briefing: story.filled_briefing(scope)?,
            record,
            pictures,
            statements,
        };
        let verify = |claim, answer: Answer| answer.verify(claim, &events);
        let findings = question
            .ask(
                self.model,
                self.settings(story),
                story,
                redactor,
                tokens,
                verify,
            )
            .await?;
        Ok(findings)
    }
}

fn screenshots(legs: &[(usize, &Leg)]) -> Vec<(String, String)> {
    let mut pictures = Vec::new();
    for (first, leg) in legs {
        for (position, screenshot) in &leg.screenshots {
            let caption = format!("The page after event {}:", first + position);
            pictures.push((caption, screenshot.data_url()));
        }
    }
    pictures
}
