//! HTTP connections, which behave as curl's do.

mod address;
mod body;
mod clients;
mod cookies;
mod decode;
mod failure;
mod tls;

pub use address::{is_loopback, parse_url};
pub use body::read_capped;
pub use clients::Clients;
pub use cookies::cookie_header;
pub use decode::{Coding, decode, parse_codings};
pub use failure::cause;
