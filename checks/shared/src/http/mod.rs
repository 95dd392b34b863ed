//! Sending one request as someone, to one origin and nowhere else.

mod actor;
mod cookies;
mod decode;
mod error;
mod multipart;
mod parse;
mod request;
mod response;
mod session;

pub use actor::{Actor, login_headers};
pub use cookies::cookie_pairs;
pub use error::{InvalidBaseUrl, RequestError, SendError, TransportError, UnknownMethod};
pub use multipart::FormPart;
pub use parse::{parse_base_url, parse_method, path_under};
pub use request::{DEFAULT_TIMEOUT, Request};
pub use response::{BODY_BYTES, Response, masked};
pub use session::Session;
