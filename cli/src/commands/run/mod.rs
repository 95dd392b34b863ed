//! `run`: up, the command, and down whatever happens.

mod relay;
mod steps;
mod supervise;
mod witness;

pub use steps::run;
