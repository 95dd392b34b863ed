//! The client for a customer's SDK endpoint, and what it sends and receives.

mod client;
mod exchange;
mod failure;
mod reply;
mod request;
mod schema;

pub use client::{Call, Client, UpAnswer};
pub use exchange::{CallKind, Exchange, Recorder};
pub use failure::{Failure, FailureCode, Reach};
pub use reply::Reply;
pub use request::{DISCOVER_REQUEST, DownForm, down_request, up_request};
pub use schema::{Model, Schema};
