//! Asking the model, of each of a story's statements, whether the events show it.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::catalog::Catalog;
use super::config::{JudgeConfig, Require};
use super::model::{Chat, Model, Tokens, object_schema, quoted};
use super::trajectory::{Leg, Trajectory};
use super::veil::Veil;
use super::verdict::{Answer, Claim, Finding, Judgment, is_satisfactory};
use super::{Result, Story, fingerprint};
use setpiece_checks::scope::Scope;

const INSTRUCTIONS: &str = include_str!("../prompts/judge.md");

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
    pub fn check(&self, story: &Story) -> Result<()> {
        self.catalog
            .family(story)
            .iter()
            .try_for_each(|it| self.model.check(&self.model_for(it)))
    }

    /// Of all that a story's verdicts depend on, but for the trajectories.
    pub fn fingerprint(&self, story: &Story) -> String {
        let family = self
            .catalog
            .family(story)
            .into_iter()
            .map(|it| (it.version(), it.fingerprint(), self.settings(it)));
        fingerprint(&(INSTRUCTIONS, family.collect::<Vec<_>>()))
    }

    /// In a sequence each part is judged on its own events, and all must be satisfactory. A group's
    /// parts have been judged already.
    pub async fn judge(
        &self,
        story: &Story,
        trajectory: &Trajectory,
        tokens: &mut Tokens,
    ) -> Result<Judgment> {
        let legs: Vec<_> = trajectory.numbered().collect();
        let spans = if story.is_group() {
            vec![(story, 0..legs.len())]
        } else {
            self.catalog.spans(story)
        };
        let (scope, veil) = (
            Scope(trajectory.values.clone()),
            Veil::of(story, self.catalog),
        );
        let mut judgment = Judgment {
            is_satisfactory: true,
            findings: Vec::new(),
        };
        for (story, span) in spans
            .into_iter()
            .filter(|(story, _)| story.has_statements())
        {
            let legs = legs
                .get(span)
                .ok_or("the trajectory lacks a part of the story")?;
            let findings = self.find(story, legs, &scope, &veil, tokens).await?;
            judgment.is_satisfactory &=
                is_satisfactory(&findings, self.settings(story).require.unwrap_or_default());
            judgment.findings.extend(findings);
        }
        Ok(judgment)
    }

    async fn find(
        &self,
        story: &Story,
        legs: &[(usize, &Leg)],
        scope: &Scope,
        veil: &Veil,
        tokens: &mut Tokens,
    ) -> Result<Vec<Finding>> {
        // The model is not told which statements are the good ones, so it has no side to lean to.
        let statements = story.filled_statements(scope)?;
        let mut record = String::from("Events:");
        let mut lines = BTreeMap::new();
        for (first, leg) in legs {
            if legs.len() > 1 {
                record += &format!("\nIn the part {}:", quoted(&leg.story));
            }
            for (number, event) in (*first..).zip(&leg.events) {
                record += lines
                    .entry(number)
                    .or_insert(format!("\nEvent {number}: {}", quoted(event)));
            }
            if !leg.chaos_injected.is_empty() {
                record += &format!(
                    "\nFaults that were injected on purpose: {}",
                    quoted(&leg.chaos_injected)
                );
            }
        }
        let settings = self.settings(story);
        let question = Question {
            instructions: format!(
                "{}\n\n{INSTRUCTIONS}",
                settings.system_prompt.as_deref().unwrap_or_default()
            )
            .trim()
            .into(),
            shape: (
                "judgment",
                [
                    ("event", "integer"),
                    ("quote", "string"),
                    ("reason", "string"),
                    ("is_true", "boolean"),
                ]
                .map(|(key, kind)| (key, json!({ "type": kind })))
                .into(),
            ),
            briefing: story.filled_briefing(scope)?,
            record,
            statements,
        };
        self.ask_of_each(story, question, veil, tokens, |claim, answer: Answer| {
            answer.verify(claim, &lines)
        })
        .await
    }

    /// Asks the same about each of a story's statements, in one call.
    pub(super) async fn ask_of_each<T: DeserializeOwned, U>(
        &self,
        story: &Story,
        question: Question,
        veil: &Veil,
        tokens: &mut Tokens,
        accept: impl Fn(Claim, T) -> Result<U>,
    ) -> Result<Vec<U>> {
        let Question {
            instructions,
            shape: (name, fields),
            briefing,
            record,
            statements,
        } = question;
        let keys: Vec<_> = (1..=statements.len())
            .map(|number| format!("statement_{number}"))
            .collect();
        let schema = object_schema(keys.iter().map(|key| (key, object_schema(fields.clone()))));
        let mut chat = Chat::new(&self.model_for(story), instructions, name, schema);
        chat.temperature = self.settings(story).temperature;

        let listed: Vec<_> = keys
            .iter()
            .zip(statements)
            .map(|(key, text)| format!("{key}: {}", quoted(&veil.text(&text))))
            .collect();
        let parts = [
            format!("The user: {}", quoted(&veil.known_in(briefing))),
            record,
            format!("Statements:\n{}", listed.join("\n")),
        ];
        parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .for_each(|part| chat.say(part));

        let accept_all = |mut answers: BTreeMap<String, T>| {
            let each = |(key, claim): (_, Claim)| {
                let answer = answers.remove(key).ok_or(format!("it lacks `{key}`"))?;
                accept(
                    Claim {
                        text: veil.text(&claim.text),
                        ..claim
                    },
                    answer,
                )
                .map_err(|cause| format!("for {key}, {cause}"))
            };
            keys.iter().zip(story.claims()).map(each).collect()
        };
        self.model.ask(&mut chat, tokens, accept_all).await
    }
}

pub(super) struct Question {
    pub instructions: String,
    /// The answer's name, and what it has for each statement.
    pub shape: (&'static str, Vec<(&'static str, Value)>),
    pub briefing: Value,
    pub record: String,
    pub statements: Vec<String>,
}
