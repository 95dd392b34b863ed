//! Cleaning up after a caller that is killed.
//!
//! The *watcher* is a second process, which reads a pipe from the caller. The caller writes to it
//! what it holds, and what it has let go of. The system closes the pipe however the caller ends, and
//! the watcher then removes whatever was still held.

mod caller;
mod leftovers;
mod message;

pub use caller::WatcherCommand;
pub(crate) use caller::{Watch, Watcher};
pub use leftovers::Leftovers;
pub(crate) use message::Held;
