//! What may serve as a name, and which numbers are in range.

use std::fmt::Display;

use crate::error::{Error, Result};
use crate::limits::NAME_BYTES;

/// Checks free text on one line: a scenario's name, a snapshot's id, a subject's id. An error is
/// the rule that was broken, worded to follow the name of the thing.
pub fn label(text: &str) -> Result<(), String> {
    if text.trim().is_empty() || text.len() > NAME_BYTES || text.chars().any(char::is_control) {
        return Err(format!(
            "must be text of 1 to {NAME_BYTES} bytes on one line"
        ));
    }
    Ok(())
}

/// Checks a name that goes into URLs and metrics: an app's or a deployment's.
pub fn slug(text: &str) -> Result<(), String> {
    if !setpiece_common::text::is_slug(text, 64) {
        return Err(
            "must be 1 to 64 letters, digits, `-`, `_` or `.`, and start with a letter or digit"
                .into(),
        );
    }
    Ok(())
}

/// Applies [`label`] or [`slug`], and refuses the request if `text` breaks the rule.
pub fn check(what: &str, text: &str, rule: fn(&str) -> Result<(), String>) -> Result<()> {
    rule(text).map_err(|rule| Error::invalid(format!("{what} {rule}")))
}

/// Gives `value` back if it is from `least` to `most`, and refuses the request otherwise.
pub fn check_range<T: PartialOrd + Display>(what: &str, value: T, least: T, most: T) -> Result<T> {
    if least <= value && value <= most {
        return Ok(value);
    }
    Err(Error::invalid(format!(
        "{what} must be from {least} to {most}, not {value}"
    )))
}
