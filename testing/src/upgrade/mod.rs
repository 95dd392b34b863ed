//! Upgrades from an earlier release: its stored data, and its processes that are still running.

mod fixture;
mod handover;
mod record;
mod time_shift;

pub use fixture::{
    ChecksFixture, DatabaseFixture, Instances, PREVIEW_SECRET, Tokens, recorded_releases,
};
pub use handover::{Ending, Outcome, hand_over};
pub use record::record;
