//! Trying a judge on trajectories whose right verdict is known.

mod cases;
mod trial;

pub use cases::{Suite, read_suites, suites};
pub use trial::{Calibration, CaseResult};
