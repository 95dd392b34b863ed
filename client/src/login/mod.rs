//! An instance's login, in the forms that test tools read.

mod auth;
mod exports;
mod instance_files;
mod playwright;

pub use auth::Login;
pub use exports::shell_exports;
pub use instance_files::InstanceFiles;
pub use playwright::storage_state;
