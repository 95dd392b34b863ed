//! The sandbox that a drill runs in on Linux. It needs neither root nor Docker.
//!
//! There are two layers. The attempt's process is started with a mount namespace of its own
//! (`host`), and keeps the drill's disk there, in memory. It is trusted, and sees the whole machine.
//!
//! Each boot (`boot`) then makes new user, process and network namespaces. bubblewrap starts every
//! service, script and repairer in them, with only the files of the `view`. The attempt's process
//! joins the network namespace alone, so that it can verify the system and not be seen by it.

mod access;
mod boot;
mod forward;
mod host;
mod kernel;
mod own_program;
mod repair_file;
mod staging;
mod view;

pub use access::{Access, AccessError, AllowedHost};
pub(crate) use boot::{Placement, Sandbox};
pub(crate) use host::{SandboxPlan, remove_disk};
pub use host::{Unavailable, probe};
pub(crate) use view::FOLDER;
