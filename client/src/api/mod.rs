//! The one way in which a caller reaches Setpiece: its API, on a server or in this process.

mod answer;
mod call;
mod client;
mod transport;

pub use answer::Answer;
pub use call::{Call, RESTART_PATIENCE};
pub use client::Client;
