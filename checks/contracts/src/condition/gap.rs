//! Values that are missing from a list of matches. The list itself does not show them.

use std::fmt;

use super::kinds::{Condition, Shape};

/// The examples are for `$.lines[*].item`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Gap {
    /// There is no `lines`.
    List,
    /// There are lines, and none has an `item`.
    AllItems,
    /// Some lines have an `item`, and some do not.
    SomeItems,
}

impl Condition {
    /// Whether it might hold only because those values are missing.
    pub fn is_misled_by(&self, gap: Gap, shape: Shape) -> bool {
        match self {
            Self::Exists(_) => false,
            Self::Not(inner) if matches!(**inner, Self::Exists(_)) => false,
            _ if gap == Gap::List => true,
            Self::Each(_) => true,
            Self::Not(inner) => gap == Gap::AllItems || inner.is_misled_by(gap, shape),
            Self::Contains { .. } => false,
            // On a page, the other conditions count the elements, or need there to be just one.
            _ => shape == Shape::Elements,
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::List => "looks into a list or an object that is not there",
            Self::AllItems => "is missing wherever it is looked for",
            Self::SomeItems => "is missing in some of the places where it is looked for",
        })
    }
}
