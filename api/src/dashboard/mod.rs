//! The dashboard: pages rendered on the server from the same use cases that the API's routes call.

mod apps;
mod chart;
mod form;
mod format;
mod guard;
mod instances;
mod leaks;
mod onboarding;
mod overview;
mod page;
mod router;
mod sign_in;
mod timeline;

pub use router::router;
