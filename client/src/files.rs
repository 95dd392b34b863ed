//! The caller's own files: the checkout that it runs in, and its recipes.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use setpiece_core::limits;
use setpiece_core::recipe::RecipeFile;

use crate::error::{Error, Result};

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

/// Reads a file, or standard input if the path is `-`. It stops one byte after `limit`, which is
/// enough for the caller to see that the file is too large.
pub fn read_file(path: &Path, limit: usize) -> Result<Vec<u8>> {
    read_at_most(path, limit as u64 + 1).map_err(|cause| Error::UnreadableFile {
        path: path.to_owned(),
        cause,
    })
}

fn read_at_most(path: &Path, length: u64) -> std::io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    source.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads a file of recipes, which say what records each scenario has, and checks all of them.
pub fn read_recipe_file(path: &Path) -> Result<RecipeFile> {
    let bytes = read_file(path, limits::FILE_BYTES)?;
    RecipeFile::parse(&bytes).map_err(|cause| Error::InvalidRecipeFile {
        path: path.to_owned(),
        cause,
    })
}
