//! The HTTP API and the dashboard. Both are thin layers over the use cases in `setpiece-queue`.

mod access;
mod dashboard;
mod extract;
pub mod problem;
mod router;
mod routes;
mod server;
mod state;
mod uninterrupted;

pub use router::router;
pub use routes::describe;
pub use server::serve;
