//! Asking the model the same thing about each of a story's statements.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::chat::{Chat, Tokens, object_schema, quoted};
use crate::error::{ModelError, UnusableAnswer};
use crate::judge_config::JudgeConfig;
use crate::model::Model;
use crate::redactor::ModelRedactor;
use crate::story::Story;
use crate::verdict::Claim;

pub(super) struct Question {
    pub instructions: String,
    pub answer_name: &'static str,
    /// What the answer has for each statement, with each field's schema.
    pub fields: Vec<(&'static str, Value)>,
    pub briefing: Value,
    pub record: String,
    /// Each is a caption and a `data:` URL.
    pub pictures: Vec<(String, String)>,
    pub statements: Vec<String>,
}

impl Question {
    /// Asks about all the statements in one call.
    pub async fn ask<T: DeserializeOwned, U>(
        self,
        model: &Model,
        settings: JudgeConfig,
        story: &Story,
        redactor: &ModelRedactor,
        tokens: &mut Tokens,
        accept: impl Fn(Claim, T) -> Result<U, UnusableAnswer>,
    ) -> Result<Vec<U>, ModelError> {
        let Self {
            instructions,
            answer_name,
            fields,
            briefing,
            record,
            pictures,
            statements,
        } = self;
        let keys: Vec<_> = (1..=statements.len())
            .map(|number| format!("statement_{number}"))
            .collect();
        let schema = object_schema(keys.iter().map(|key| (key, object_schema(fields.clone()))));
        let name = settings.model.as_ref().unwrap_or(&model.name);
        let mut chat = Chat::new(name, instructions, answer_name, schema);
        chat.temperature = settings.temperature;
        chat.max_tokens = settings.max_tokens;

        let statements: Vec<_> = statements.iter().map(|text| redactor.text(text)).collect();
        let listed: Vec<_> = keys
            .iter()
            .zip(&statements)
            .map(|(key, text)| format!("{key}: {}", quoted(text)))
            .collect();
        chat.say(format!(
            "The user: {}",
            quoted(&redactor.known_in(briefing))
        ));
        if !record.is_empty() {
            chat.say(record);
        }
        chat.say(format!("Statements:\n{}", listed.join("\n")));
        chat.show(pictures);

        let accept_all = |mut answers: BTreeMap<String, T>| {
            let mut accepted = Vec::new();
            for ((key, filled), mut claim) in keys.iter().zip(&statements).zip(story.claims()) {
                let Some(answer) = answers.remove(key) else {
                    return Err(UnusableAnswer::MissingKey(key.clone()));
                };
                claim.text = redactor.text(&claim.text);
                if *filled != claim.text {
                    claim.filled = Some(filled.clone());
                }
                accepted.push(accept(claim, answer).map_err(|problem| {
                    UnusableAnswer::ForStatement {
                        key: key.clone(),
                        problem: Box::new(problem),
                    }
                })?);
            }
            Ok(accepted)
        };
        model.ask(&mut chat, tokens, accept_all).await
    }
}
