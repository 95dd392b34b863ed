//! The process behind the npm and Python packages.
//!
//! Each test process starts one *helper*, and asks it for instances in lines of JSON. The packages
//! only pass requests on, so the rules for look-ahead, logins and clean-up exist once, here.
//!
//! [`serve`] answers the requests, and a [`Session`] holds the instances. However the test process
//! ends, the helper removes all of them before it does.

mod keep;
mod pipes;
mod prepared;
mod protocol;
mod serve;
mod session;
mod spare;
mod subject;
mod teardowns;

pub use serve::serve;
pub use session::Session;
