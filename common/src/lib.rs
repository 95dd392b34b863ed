//! What the core and the checks both need, so that the checks depend on no database.

pub mod body;
pub mod http;
pub mod json;
pub mod redact;
pub mod signals;
pub mod text;
