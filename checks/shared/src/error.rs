//! Turning an error into the text that a report shows.

use std::error::Error;

/// The error's message and then each of its causes, as in `cannot write a.json: disk full`.
///
/// An error's own message leaves its `source()` out, so use this wherever one becomes text.
pub fn describe(error: &dyn Error) -> String {
    let mut text = error.to_string();
    let mut next = error.source();
    while let Some(cause) = next {
        text += &format!(": {cause}");
        next = cause.source();
    }
    text
}
