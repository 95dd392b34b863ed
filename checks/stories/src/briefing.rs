//! A story's words with its tokens filled in.

use serde_json::Value;
use setpiece_checks::scope::{Place, Scope, TokenError};

use crate::error::UnfilledToken;
use crate::story::Story;

impl Story {
    pub(crate) fn filled_briefing(&self, scope: &Scope) -> Result<Value, UnfilledToken> {
        scope
            .fill_value(&self.briefing())
            .map_err(|token| self.unfilled(token))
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
