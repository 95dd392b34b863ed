//! Holdout and in-repo storage: what git sees of the stories.

use std::io;
use std::process::{Command, Stdio};

use serde_json::json;
use setpiece_checks::files::{WriteError, write_whole};
use setpiece_checks::input::{ReadError, read_source};

use crate::catalog::Catalog;
use crate::config::Storage;
use crate::library::read_config;
use crate::store::Store;

/// Our lines in the folder's `.gitignore`.
const HOLDOUT: &str =
    "# Holdout storage. `setpiece story init --storage in-repo` lets git see these stories.\n*\n";

#[derive(Debug, thiserror::Error)]
pub enum InitError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Makes the store's folder if it is not there. One that we make is a holdout from its first moment.
pub fn make_folder(store: &Store) -> Result<(), WriteError> {
    if !store.0.exists() {
        write_whole(&store.0.join(".gitignore"), HOLDOUT)?;
    }
    Ok(())
}

/// Sets the folder up for `wanted`, or with none, for the storage that it has. Gives which it is.
pub fn init(store: &Store, wanted: Option<Storage>) -> Result<Storage, InitError> {
    let written = read_config(store)?;
    let catalog = Catalog::new([], written.as_ref()).map_err(ReadError::Invalid)?;
    let current = catalog.config.storage;
    let storage = wanted.unwrap_or(current);
    if written.is_none() || storage != current {
        let mut config = match written {
            Some(source) => source.json().map_err(ReadError::Invalid)?,
            None => json!({
                "storage": storage,
                "thresholds": { "global_minimum": 0.8, "domains": {}, "scenarios": {} },
                "defaults": { "trajectories_per_scenario": 10 },
            }),
        };
        config["storage"] = json!(storage);
        write_whole(&store.config(), format!("{config:#}\n"))?;
    }
    std::fs::create_dir_all(store.catalog())?;
    update_gitignore(store, storage)?;
    Ok(storage)
}

/// Adds or removes our lines. The user's own lines stay.
fn update_gitignore(store: &Store, storage: Storage) -> Result<(), InitError> {
    let path = store.0.join(".gitignore");
    let before = if path.exists() {
        read_source(&path)?.text
    } else {
        String::new()
    };
    let mut after = String::new();
    for line in before.lines() {
        if !HOLDOUT.lines().any(|ours| ours == line) {
            after += &format!("{line}\n");
        }
    }
    if storage == Storage::Holdout {
        after += HOLDOUT;
    }

    if after == before {
        return Ok(());
    }
    if after.is_empty() {
        std::fs::remove_file(path)?;
    } else {
        write_whole(&path, after)?;
    }
    Ok(())
}

/// A warning if git sees otherwise than the settings say. Outside a repository there is none.
pub fn git_warning(store: &Store, storage: Storage) -> Option<String> {
    const IGNORED: i32 = 0;
    const NOT_IGNORED: i32 = 1;
    let status = Command::new("git")
        .args(["check-ignore", "--quiet", "--"])
        .arg(store.catalog())
        .stderr(Stdio::null())
        .status()
        .ok()?;
    let folder = store.0.display();
    match (storage, status.code()?) {
        (Storage::Holdout, NOT_IGNORED) if store.catalog().exists() => Some(format!(
            "the storage is `holdout`, but git sees {folder}. Run `setpiece story init` and `git rm -r --cached {folder}`, or choose `--storage in-repo`"
        )),
        (Storage::InRepo, IGNORED) => Some(format!(
            "the storage is `in-repo`, but a .gitignore hides {folder}"
        )),
        _ => None,
    }
}
