//! The client for a customer's SDK endpoint, and what it sends and receives.

mod cause;
mod client;
mod cookie;
mod exchange;
mod failure;
mod fit;
mod local;
mod login;
mod reply;
mod request;
mod schema;

pub use cause::cause_id;
pub use client::{Call, Client, UpAnswer};
pub use cookie::Cookie;
pub use exchange::{CallKind, Exchange, Recorder};
pub use failure::{Failure, FailureCode, Reach};
pub use local::{LocalAnswer, LocalEndpoints, serve_locally};
pub use login::Login;
pub use reply::Reply;
pub use request::{DISCOVER_REQUEST, DownForm, down_request, up_request};
pub use schema::{Model, Schema};
