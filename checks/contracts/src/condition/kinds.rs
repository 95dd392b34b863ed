//! The conditions, and the kinds of value that they are about.

use regex::Regex;

use setpiece_checks::value::Json;

/// A `Json` in it may hold tokens.
pub(crate) enum Condition {
    Equals(Json),
    Not(Box<Condition>),
    Each(Vec<Condition>),
    Contains {
        part: Json,
        /// A number, a boolean or null as it was typed, which is what to look for in text.
        typed: Option<String>,
    },
    Matches(Regex),
    Exists(bool),
    Type(&'static str),
    /// Conditions on the length, which is compared as text.
    Length(Vec<Condition>),
    GreaterThan(Json),
    LessThan(Json),
}

impl Condition {
    pub fn has_not(&self) -> bool {
        match self {
            Self::Not(_) => true,
            Self::Each(conditions) => conditions.iter().any(Self::has_not),
            _ => false,
        }
    }
}

/// What a part of a response gives.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    /// One JSON value.
    Json,
    /// The list of all that a JSONPath has matched.
    Matches,
    /// A header or a body, in which `5` equals `"5"`.
    Text,
    /// The list of the texts that a CSS selector has matched.
    Elements,
}

impl Shape {
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Elements)
    }

    /// The shape of what `each` looks at.
    pub fn of_item(self) -> Self {
        if self.is_text() {
            Self::Text
        } else {
            Self::Json
        }
    }
}
