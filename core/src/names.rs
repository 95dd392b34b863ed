//! What may serve as a name. An error is the rule that was broken, to follow the thing's name.

use crate::limits::NAME_BYTES;
use crate::{Error, Result};

/// Free text on one line: a scenario, a snapshot, a subject's id.
pub fn label(text: &str) -> Result<(), String> {
    let fits =
        !text.trim().is_empty() && text.len() <= NAME_BYTES && !text.chars().any(char::is_control);
    fits.then_some(())
        .ok_or_else(|| format!("must be text of 1 to {NAME_BYTES} bytes on one line"))
}

/// A name that goes into URLs and metrics: an app's or a deployment's.
pub fn slug(text: &str) -> Result<(), String> {
    setpiece_common::text::is_slug(text, 64)
        .then_some(())
        .ok_or_else(|| {
            "must be 1 to 64 letters, digits, `-`, `_` or `.`, and start with a letter or digit"
                .into()
        })
}

pub fn check(what: &str, text: &str, rule: fn(&str) -> Result<(), String>) -> Result<()> {
    rule(text).map_err(|rule| Error::invalid(format!("{what} {rule}")))
}

pub fn check_range<T: PartialOrd + std::fmt::Display>(
    what: &str,
    value: T,
    least: T,
    most: T,
) -> Result<T> {
    if least <= value && value <= most {
        Ok(value)
    } else {
        Err(Error::invalid(format!(
            "{what} must be from {least} to {most}, not {value}"
        )))
    }
}
