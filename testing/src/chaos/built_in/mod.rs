//! The fault suite for the built-in endpoint, which promises more than an SDK's: no leak at all.
//! The verdict comes from the app's tables, the journal and the public API.

mod app;
mod kills;
mod load;
mod rig;
mod run;
mod verdict;

pub use rig::Rig;
pub use run::run;
pub use verdict::Verdict;
