//! Real processes, databases and endpoints for the tests, all on loopback and all thrown away.
//!
//! They judge Setpiece as its users do: by its commands, its API, and what reaches the endpoint.

pub mod api;
pub mod chaos;
pub mod clock;
pub mod endpoint;
mod engine;
mod link;
pub mod live_run;
pub mod mariadb;
pub mod model;
mod net;
pub mod nginx;
mod paths;
pub mod postgres;
pub mod process;
pub mod proxy;
pub mod shop;
pub mod side_by_side;
pub mod site;
pub mod slow_disk;
pub mod sqlite;
mod sync;
pub mod upgrade;
mod wait;

pub use api::Api;
pub use endpoint::{Act, Endpoint};
pub use engine::Engine;
pub use net::{free_port, is_listening, serve};
pub use paths::{binary, repository};
pub use site::Site;
pub use wait::{PATIENCE, until, until_true};
