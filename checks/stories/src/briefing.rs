//! A story's words with its tokens filled in.

use serde_json::Value;
use setpiece_checks::scope::{Place, Scope, TokenError};
use setpiece_checks::value::{Json, Rounding};

use crate::error::UnfilledToken;
use crate::story::Story;

impl Story {
    pub(crate) fn filled_briefing(&self, scope: &Scope) -> Result<Value, UnfilledToken> {
        match scope.fill_value(&Json::from(&self.briefing())) {
            Ok(filled) => Ok(filled.to_value(Rounding::KeepDigits)),
            Err(token) => Err(self.unfilled(token)),
        }
    }

    /// The criteria, and then the anti-patterns.
    pub(crate) fn filled_statements(&self, scope: &Scope) -> Result<Vec<String>, UnfilledToken> {
        let mut filled = Vec::new();
        for statement in self.satisfaction_criteria.iter().chain(&self.anti_patterns) {
            let text = scope.fill(&statement.0, Place::Text);
            filled.push(text.map_err(|token| self.unfilled(token))?);
        }
        Ok(filled)
    }

    fn unfilled(&self, token: TokenError) -> UnfilledToken {
        UnfilledToken {
            file: self.file.clone(),
            token,
        }
    }
}
