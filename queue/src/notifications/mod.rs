//! Posts new troubles to `SETPIECE_NOTIFY_URL`.
//!
//! Processes take turns. The one whose turn it is looks for troubles that have not been posted,
//! posts them as one message, and marks them. So a post that fails is simply made again next turn.

mod message;
mod poster;
mod troubles;

pub use poster::Poster;
