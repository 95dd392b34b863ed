//! The caller's side of Setpiece: getting test data, keeping it alive, and giving it back.
//!
//! An *instance* is one set of test data that an app's endpoint has made. A caller uses one so:
//!
//! 1. Get a [`Client`]: for a server with [`Client::remote_from_env`], or for a service in this
//!    process with [`EmbeddedService::start`].
//! 2. Say what is wanted with [`UpOptions`], and turn that into an [`UpRequest`].
//! 3. [`acquire`] the instance, and read how to log in from its [`Login`].
//! 4. [`release`] it.
//!
//! Nothing here prints or catches signals. Progress goes to a [`Reporter`], and requests to stop
//! come from an [`Interrupt`]. [`Client::with_watcher`] covers a caller that is killed outright.

#![warn(missing_docs)]

mod acquire;
mod api;
mod apps;
mod embedded;
mod error;
mod files;
mod heartbeat;
mod instance;
mod interrupt;
mod login;
mod no_worker;
mod rate_limit;
mod release;
mod reporter;
mod request;
mod watcher;

pub use acquire::{Acquired, acquire};
pub use api::{Answer, Call, Client, RESTART_PATIENCE};
pub use apps::choose_app;
pub use embedded::{Backlog, EmbeddedService};
pub use error::{Error, Result};
pub use files::{read_file, read_recipe_file, repository_root};
pub use instance::{endpoint_url, parse_part};
pub use interrupt::{Interrupt, unless_interrupted};
pub use login::{InstanceFiles, Login, shell_exports, storage_state};
pub use release::{TEARDOWN_WAIT, release, request_teardown, tear_down, teardown_failure};
pub use reporter::{Reporter, Waiting};
pub use request::{Lifetime, UpOptions, UpRequest};
pub use watcher::{Leftovers, WatcherCommand};
