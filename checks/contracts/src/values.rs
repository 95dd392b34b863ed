//! The values that a run's tokens stand for.

use std::collections::HashMap;

use setpiece_checks::scope::{self, Place, Scope, TokenError};
use setpiece_checks::value::Json;
use setpiece_common::text::tokens;
use url::Url;

#[derive(Clone)]
pub(crate) struct Values {
    pub scope: Scope,
    /// For each extracted variable, the address of the answer that had it.
    sources: HashMap<String, Url>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum FillError {
    #[error("`{{{{{0}}}}}` is null, which only JSON can hold")]
    Null(String),
    #[error("`{{{{{0}}}}}` has an item that is null, which only JSON can hold")]
    NullItem(String),
    #[error(transparent)]
    Token(#[from] TokenError),
}

impl Values {
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            sources: HashMap::new(),
        }
    }

    pub fn set(&mut self, name: &str, value: Json, source: &Url) {
        self.scope.set(name, value);
        self.sources.insert(name.to_owned(), source.clone());
    }

    /// Where a token's value was found, which is where it starts from if it is a relative link.
    pub fn source_of(&self, token: &str) -> Option<&Url> {
        self.sources.get(scope::root(token))
    }

    /// For any place but JSON. `/orders/null` would give the 404 that a step may hope for.
    pub fn fill(&self, template: &str, place: Place) -> Result<String, FillError> {
        for (_, token) in tokens(template) {
            if self.scope.get(token)?.is_null() {
                return Err(FillError::Null(token.into()));
            }
        }
        Ok(self.scope.fill(template, place)?)
    }
}
