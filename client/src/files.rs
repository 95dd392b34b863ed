//! The checkout that the caller runs in.

use std::path::PathBuf;

use crate::error::Result;

/// The top folder of the Git checkout that holds the working folder. Outside a checkout, it is
/// the working folder itself.
pub fn repository_root() -> Result<PathBuf> {
    let working_folder = std::env::current_dir()?;
    for folder in working_folder.ancestors() {
        if folder.join(".git").exists() {
            return Ok(folder.to_owned());
        }
    }
    Ok(working_folder)
}
