//! A repository's `contracts` folder: loading contracts, and saving one into it.

use std::path::{Path, PathBuf};

use setpiece_checks::files::{WriteError, write_whole};
use setpiece_checks::input::{ReadError, read_one_of_many, read_source, yaml_files};
use setpiece_checks::source::{Invalid, Source};

use crate::check::{RunWith, check};
use crate::contract::Contract;

const FOLDER: &str = "contracts";
const NAME_CHARACTERS: usize = 60;

#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error(
        "there is no contract to read; name files, or save some into `{FOLDER}` with `setpiece contract save`"
    )]
    NoContract,
    #[error("the contract's `name` needs a letter or a digit, since it names the file")]
    UnusableName,
    #[error("{} holds another contract; give this one another `name`, or replace that with `--force`", .0.display())]
    Taken(PathBuf),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Write(#[from] WriteError),
}

/// What `save` does if the folder has a different contract of the same name.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum IfTaken {
    Refuse,
    Replace,
}

/// Checks the contracts in these files and folders, or with none, those in the repository's folder.
/// An error has the problems of all of them.
pub fn load(
    repository: &Path,
    paths: &[PathBuf],
    run_with: RunWith,
) -> Result<Vec<Contract>, FolderError> {
    let folder = repository.join(FOLDER);
    let files = if paths.is_empty() && folder.is_dir() {
        yaml_files(&[folder])?
    } else {
        yaml_files(paths)?
    };
    if files.is_empty() {
        return Err(FolderError::NoContract);
    }
    let mut checked = Vec::new();
    for file in &files {
        let source = read_one_of_many(file)?;
        checked.push(source.and_then(|source| check(&source, run_with)));
    }
    Ok(Invalid::collect(checked).map_err(ReadError::Invalid)?)
}

/// Writes `source` to a file that is named after the contract, and gives its path.
pub fn save(
    repository: &Path,
    contract: &Contract,
    source: &Source,
    if_taken: IfTaken,
) -> Result<PathBuf, FolderError> {
    let words: Vec<_> = contract
        .name
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        return Err(FolderError::UnusableName);
    }
    let name = words.join("-").to_lowercase();
    let name: String = name.chars().take(NAME_CHARACTERS).collect();
    let path = repository.join(FOLDER).join(name + ".yaml");
    if if_taken == IfTaken::Refuse && path.exists() {
        let is_same = read_source(&path).is_ok_and(|saved| saved.text == source.text);
        if !is_same {
            return Err(FolderError::Taken(path));
        }
    }
    // The files that it sends are looked for beside it, so they have to be in the folder too.
    let saved = Source {
        name: path.display().to_string(),
        text: source.text.clone(),
    };
    check(&saved, RunWith::Scenario).map_err(ReadError::Invalid)?;
    write_whole(&path, &source.text)?;
    Ok(path)
}
