//! The heart of Setpiece: recipes, the SDK client, the instance state machine, and the store with
//! its queue.

pub mod clock;
pub mod endpoint;
pub mod error;
pub mod home;
pub mod ids;
pub mod lifecycle;
pub mod limits;
pub mod names;
pub mod pattern;
pub mod process;
pub mod queue;
pub mod recipe;
pub mod sdk;
pub mod settings;
pub mod store;
pub mod vault;

pub use error::{Error, Refusal, Result};
pub use ids::InstanceId;
pub use setpiece_common::{json, redact};

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
