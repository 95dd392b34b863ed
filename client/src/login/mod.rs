//! An instance's logins, in the forms that test tools read.

mod document;
mod exports;
mod instance_files;
mod logins;
mod values;

pub use document::{request_headers, with_login};
pub use exports::shell_exports;
pub use instance_files::InstanceFiles;
pub use logins::Logins;
pub use values::token_values;
