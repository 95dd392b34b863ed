//! The caller's side of Setpiece: getting test data, keeping it alive, and giving it back.
//!
//! An *instance* is one set of test data that an app's endpoint has made. A caller uses one so:
//!
//! 1. Get a [`Client`]: for a server with [`Client::remote_from_env`], or for a service in this
//!    process with [`EmbeddedService::start`].
//! 2. Open a [`Source`] from the [`Project`] and its own options, and get an [`UpRequest`] from that.
//! 3. [`acquire`] the instance, and get its users' logins from [`Logins`].
//! 4. [`release`] it.
//!
//! Nothing here prints or catches signals. Progress goes to a [`Reporter`], and requests to stop
//! come from an [`Interrupt`]. [`Client::with_watcher`] covers a caller that is killed outright.

#![warn(missing_docs)]

mod acquire;
mod api;
mod apps;
mod database;
mod embedded;
mod error;
mod files;
mod heartbeat;
pub mod helper;
mod instance;
mod interrupt;
mod lifetime;
mod login;
mod no_worker;
mod project;
mod rate_limit;
mod recipes;
mod release;
mod reporter;
mod request;
mod residue;
mod target;
mod watcher;

pub use acquire::{Acquired, acquire};
pub use api::{Answer, Call, Client, RESTART_PATIENCE};
pub use apps::choose_app;
pub use database::AppDatabase;
pub use embedded::{Backlog, EmbeddedService};
pub use error::{Error, Result};
pub use files::repository_root;
pub use instance::parse_part;
pub use interrupt::{Interrupt, unless_interrupted};
pub use lifetime::{KEPT_BY_DEFAULT, extend, keep_for_debugging};
pub use login::{InstanceFiles, Logins, request_headers, shell_exports, token_values, with_login};
pub use project::{PROJECT_FILES, Project};
pub use recipes::read_recipes;
pub use release::{TEARDOWN_WAIT, release, request_teardown, tear_down, teardown_failure};
pub use reporter::{Reporter, Waiting};
pub use request::{
    Source, SourceOptions, UpRequest, project_recipes, remove_abandoned, whole_seconds,
};
pub use residue::ResidueCheck;
pub use target::{AskForSecret, Target};
pub use watcher::{Leftovers, WatcherCommand};
