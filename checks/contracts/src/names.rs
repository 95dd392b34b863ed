//! Which names a contract's tokens may use, as its steps are checked in order.

use std::collections::{BTreeSet, HashSet};

use setpiece_checks::scope;
use setpiece_common::text::suggest;

/// The tokens that every contract has.
const BUILT_IN: [&str; 2] = ["env", "runId"];
/// The tokens that an instance adds, beside its recipe's variables.
const OF_AN_INSTANCE: [&str; 6] = [
    "records",
    "refs",
    "auth",
    "metadata",
    "testRunId",
    "testRunShortId",
];

pub(crate) struct Names {
    defined: HashSet<String>,
    /// Those that a step extracts, sooner or later, skipped or not.
    extracted: BTreeSet<String>,
    has_instance: bool,
    /// The environment variables that tokens have named.
    pub environment: BTreeSet<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum NameError {
    #[error(
        "`{0}` cannot name a variable: use letters, digits, `_` and `-`, and not `env` or `runId`"
    )]
    Unusable(String),
    #[error("`{{{{{0}}}}}` is used before a step that is sent extracts it")]
    TooEarly(String),
    #[error(
        "`{{{{{name}}}}}` is never extracted or defined (a recipe's variable needs `--scenario`){hint}"
    )]
    Undefined { name: String, hint: String },
}

impl Names {
    pub fn new(extracted: BTreeSet<String>, has_instance: bool) -> Self {
        Self {
            defined: BUILT_IN.iter().map(|name| name.to_string()).collect(),
            extracted,
            has_instance,
            environment: BTreeSet::new(),
        }
    }

    pub fn define(&mut self, name: &str) -> Result<(), NameError> {
        self.defined.insert(name.to_owned());
        let is_allowed = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        if name.is_empty() || !name.chars().all(is_allowed) || BUILT_IN.contains(&name) {
            return Err(NameError::Unusable(name.into()));
        }
        Ok(())
    }

    /// Gives a warning if only the run can show whether the token has a value.
    pub fn use_token(&mut self, token: &str) -> Result<Option<String>, NameError> {
        let name = scope::root(token);
        if let Some(variable) = token.strip_prefix("env.") {
            self.environment.insert(variable.to_owned());
        }
        if self.defined.contains(name) || (OF_AN_INSTANCE.contains(&name) && self.has_instance) {
            return Ok(None);
        }
        if self.extracted.contains(name) {
            return Err(NameError::TooEarly(name.into()));
        }
        if OF_AN_INSTANCE.contains(&name) {
            return Ok(Some(format!(
                "`{{{{{token}}}}}` needs an instance: run with `--scenario`, or give a `credentialTag`"
            )));
        }
        let hint = suggest(name, self.extracted.iter().map(String::as_str));
        if !self.has_instance {
            let name = name.into();
            return Err(NameError::Undefined { name, hint });
        }
        Ok(Some(format!(
            "no step extracts `{name}`, so it has to be a variable of the scenario's recipe{hint}"
        )))
    }
}
