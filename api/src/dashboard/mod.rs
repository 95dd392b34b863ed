//! The dashboard: pages rendered on the server from the same use cases that the API's routes call.

mod advice;
mod apps;
mod audit;
mod chart;
mod concerns;
mod connect;
mod form;
mod format;
mod guard;
mod instances;
mod leaks;
mod onboarding;
mod overview;
mod page;
mod paging;
mod router;
mod scenario;
mod search;
mod settings;
mod setup;
mod sign_in;
mod snippets;
mod timeline;
mod tokens;

pub use router::router;
