//! Holdout and in-repo storage: what git sees of the stories.

use std::process::{Command, Stdio};

use anyhow::Result;
use serde_json::{Value, json};
use setpiece_checks::files::write_whole;
use setpiece_stories::catalog::Catalog;
use setpiece_stories::config::Storage;
use setpiece_stories::store::Store;

use super::library::read_config;
use crate::output;

const HOLDOUT: &str =
    "# Holdout storage. `setpiece story init --storage in-repo` lets git see these stories.\n*\n";

/// A folder that we make is a holdout from its first moment.
pub fn make_folder(store: &Store) -> Result<()> {
    if !store.0.exists() {
        write_whole(&store.0.join(".gitignore"), HOLDOUT)?;
    }
    Ok(())
}

pub fn init(store: &Store, storage: Option<&str>) -> Result<()> {
    let written = read_config(store)?;
    let current = Catalog::new([], written.as_ref())?.config.storage;
    let wanted = storage.map_or(Ok(current), |name| serde_json::from_value(name.into()))?;
    if written.is_none() || wanted != current {
        let new = json!({
            "storage": wanted,
            "thresholds": { "global_minimum": 0.8, "domains": {}, "scenarios": {} },
            "defaults": { "trajectories_per_scenario": 10 },
        });
        let mut config: Value = written.map_or(Ok(new), |source| source.json())?;
        config["storage"] = json!(wanted);
        write_whole(&store.config(), format!("{config:#}\n"))?;
    }
    std::fs::create_dir_all(store.catalog())?;
    // The user's own lines stay.
    let ignore_file = store.0.join(".gitignore");
    let before = if ignore_file.exists() {
        setpiece_checks::input::read_source(&ignore_file)?.text
    } else {
        String::new()
    };
    let theirs = before
        .lines()
        .filter(|line| !HOLDOUT.lines().any(|ours| ours == *line))
        .map(|line| format!("{line}\n"));
    match theirs
        .chain((wanted == Storage::Holdout).then(|| HOLDOUT.into()))
        .collect::<String>()
    {
        after if after == before => {}
        after if after.is_empty() => std::fs::remove_file(ignore_file)?,
        after => write_whole(&ignore_file, after)?,
    }
    let how = if wanted == Storage::Holdout {
        "which git ignores"
    } else {
        "to be committed with their history"
    };
    output::print(format_args!(
        "Stories go in {}, {how}. Write one with `setpiece story new DOMAIN/ID`.",
        store.catalog().display()
    ));
    storage_doubt(store, wanted)
        .into_iter()
        .for_each(output::warn);
    Ok(())
}

/// Whether git sees otherwise than the settings say. Outside a repository there is nothing to tell.
pub fn storage_doubt(store: &Store, storage: Storage) -> Option<String> {
    let mut git = Command::new("git");
    let status = git
        .args(["check-ignore", "--quiet", "--"])
        .arg(store.catalog())
        .stderr(Stdio::null())
        .status()
        .ok()?;
    let folder = store.0.display();
    match (storage, status.code()?) {
        (Storage::Holdout, 1) if store.catalog().exists() => Some(format!(
            "the storage is `holdout`, but git sees {folder}. Run `setpiece story init` and `git rm -r --cached {folder}`, or choose `--storage in-repo`"
        )),
        (Storage::InRepo, 0) => Some(format!(
            "the storage is `in-repo`, but a .gitignore hides {folder}"
        )),
        _ => None,
    }
}
