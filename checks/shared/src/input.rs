//! Reading the files and folders that a user names.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::source::{FILE_BYTES, Invalid, Source};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read {}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("cannot read {}", path.display())]
    Folder { path: PathBuf, source: io::Error },
    /// The file was read, and something is wrong with its content.
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

/// Reads a text file. The path `-` is standard input.
pub fn read_source(path: &Path) -> Result<Source, ReadError> {
    let bytes = read_bytes(path).map_err(|source| ReadError::File {
        path: path.to_owned(),
        source,
    })?;
    Ok(Source::decode(shown_name(path), &bytes)?)
}

/// As `read_source`, but a problem with the content is the inner error, so that the caller can go
/// on and report the problems of all its files together.
pub fn read_one_of_many(path: &Path) -> Result<Result<Source, Invalid>, ReadError> {
    match read_source(path) {
        Ok(source) => Ok(Ok(source)),
        Err(ReadError::Invalid(invalid)) => Ok(Err(invalid)),
        Err(error) => Err(error),
    }
}

/// What a file is called in messages.
pub fn shown_name(path: &Path) -> String {
    if path == "-" {
        "(input)".into()
    } else {
        path.display().to_string()
    }
}

/// Reads no more than it takes to see that a file is over the limit.
fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let reader: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(std::fs::File::open(path)?)
    };
    let mut bytes = Vec::new();
    reader.take(FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The paths, with each folder replaced by the YAML files in it at any depth.
pub fn yaml_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, ReadError> {
    files_named(paths, &["yaml", "yml"])
}

/// The paths, with each folder replaced by the files in it that have one of these extensions.
pub fn files_named(paths: &[PathBuf], extensions: &[&str]) -> Result<Vec<PathBuf>, ReadError> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            let inside =
                files_and_folders(path, extensions).map_err(|source| ReadError::Folder {
                    path: path.clone(),
                    source,
                })?;
            files.extend(files_named(&inside, extensions)?);
        } else {
            files.push(path.clone());
        }
    }
    Ok(files)
}

fn files_and_folders(folder: &Path, extensions: &[&str]) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        // A link to a folder is not followed, since it may lead in a circle.
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        let path = entry.path();
        let extension = path.extension().unwrap_or_default();
        if is_folder
            || extensions
                .iter()
                .any(|it| extension.eq_ignore_ascii_case(it))
        {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}
