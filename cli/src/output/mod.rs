//! Results go to standard output, and everything else to standard error.

mod format;
mod inert;
mod print;
mod progress;
mod reporter;

pub use format::{count, or_blank};
pub use print::{fields, labelled_lines, note, print, print_exactly, table, warn};
pub use progress::{bar, spinner, while_waiting};
pub use reporter::reporter;

/// Joins an error and its causes into one line.
pub fn describe(error: &anyhow::Error) -> String {
    let mut messages = Vec::new();
    for cause in error.chain() {
        messages.push(cause.to_string());
        // The messages of our own errors include their causes already.
        if cause.is::<setpiece_core::Error>()
            || cause.is::<setpiece_client::Error>()
            || cause.is::<setpiece_database::Error>()
        {
            break;
        }
    }
    messages.join(": ")
}
