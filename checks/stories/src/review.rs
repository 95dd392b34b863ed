//! The model's advice on how a story's criteria are worded.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::chat::Tokens;
use crate::error::ModelError;
use crate::judge::Judge;
use crate::question::Question;
use crate::redactor::ModelRedactor;
use crate::story::Story;
use crate::verdict::Claim;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    None,
    TooVague,
    TooRigid,
    Entangled,
    NotUserCentred,
}

#[derive(Serialize, Deserialize)]
pub struct Opinion {
    pub flaw: Flaw,
    pub reason: String,
    pub rewrite: String,
}

#[derive(Serialize)]
pub struct Advice {
    #[serde(flatten)]
    pub claim: Claim,
    #[serde(flatten)]
    pub opinion: Opinion,
}

impl std::fmt::Display for Flaw {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::None => "none",
            Self::TooVague => "too vague",
            Self::TooRigid => "too rigid",
            Self::Entangled => "entangled",
            Self::NotUserCentred => "not user-centred",
        })
    }
}

impl Judge<'_> {
    pub async fn review(
        &self,
        story: &Story,
        tokens: &mut Tokens,
    ) -> Result<Vec<Advice>, ModelError> {
        let flaws = [
            Flaw::None,
            Flaw::TooVague,
            Flaw::TooRigid,
            Flaw::Entangled,
            Flaw::NotUserCentred,
        ];
        let text = json!({ "type": "string" });
        let question = Question {
            instructions: include_str!("../prompts/review.md").into(),
            answer_name: "review",
            fields: vec![
                ("reason", text.clone()),
                ("flaw", json!({ "type": "string", "enum": flaws })),
                ("rewrite", text),
            ],
            briefing: story.briefing(),
            record: String::new(),
            pictures: Vec::new(),
            statements: story.claims().into_iter().map(|claim| claim.text).collect(),
        };
        question
            .ask(
                self.model,
                self.settings(story),
                story,
                &ModelRedactor::of(story, self.catalog),
                tokens,
                |claim, opinion| Ok(Advice { claim, opinion }),
            )
            .await
    }
}
