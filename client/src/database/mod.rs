//! The app's own test database, which only the caller's side connects to.

mod deadlines;
mod endpoints;
mod setting;

pub(crate) use deadlines::Deadlines;
pub(crate) use endpoints::Endpoints;
pub use setting::AppDatabase;
