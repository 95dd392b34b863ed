//! The residue check: which rows a run added and left. It only reads.

mod baseline;
mod check;
mod report;
mod suggest;

pub use baseline::{Baseline, baseline};
pub use check::{Circumstances, check};
pub use report::{Residue, TableResidue};
