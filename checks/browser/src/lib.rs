//! The user's own Chrome or Chromium, kept to one origin: for stories, and for the crawl.
//!
//! A `Browser` is one process, which is spoken to over a private socket. Each `Tab` has cookies and
//! storage of its own, and a `guard` that decides on each of its requests. A tab gives its page as an
//! accessibility `tree` and as a screenshot, and takes a user's `input`. `crawl` uses one to list a site.

mod access;
mod activity;
mod browser;
mod connection;
mod context;
pub mod crawl;
mod error;
mod guard;
mod input;
mod layout;
mod node;
mod process;
mod references;
mod screenshot;
mod script;
mod sign_out;
mod tab;
mod tree;

pub use access::Access;
pub use activity::{ApiCall, Effects};
pub use browser::Browser;
pub use error::BrowserError;
pub use layout::Flow;
pub use node::Node;
pub use screenshot::Screenshot;
pub use tab::Tab;
