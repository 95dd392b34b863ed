//! The model's advice on how a story's criteria are worded.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::judge::{Judge, Question};
use super::model::Tokens;
use super::veil::Veil;
use super::verdict::Claim;
use super::{Result, Story};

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

impl Judge<'_> {
    pub async fn review(&self, story: &Story, tokens: &mut Tokens) -> Result<Vec<Advice>> {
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
            shape: (
                "review",
                vec![
                    ("reason", text.clone()),
                    ("flaw", json!({ "type": "string", "enum": flaws })),
                    ("rewrite", text),
                ],
            ),
            briefing: story.briefing(),
            record: String::new(),
            statements: story.claims().into_iter().map(|claim| claim.text).collect(),
        };
        self.ask_of_each(
            story,
            question,
            &Veil::of(story, self.catalog),
            tokens,
            |claim, opinion| Ok(Advice { claim, opinion }),
        )
        .await
    }
}
