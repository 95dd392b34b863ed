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
