//! `backup`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::json;
use setpiece_core::home::Home;
use setpiece_core::settings::variable;
use setpiece_store::{DatabaseUrl, Settings, copy_sqlite};

use crate::exit::{self, Code, usage};
use crate::globals::Globals;
use crate::output;

pub async fn backup(globals: &Globals, folder: &Path) -> Result<Code> {
    if variable("SETPIECE_URL").is_some() {
        return Err(usage(
            "a backup is made on the server's machine: run this there, with SETPIECE_URL unset",
        ));
    }
    let settings = Settings::from_env()?;
    let DatabaseUrl::Sqlite(database) = &settings.database else {
        return Err(usage(
            "this copies SQLite alone. Back PostgreSQL up with `pg_dump`, and keep SETPIECE_MASTER_KEY",
        ));
    };
    if !database.exists() {
        bail!(
            "there is no database at {}; check SETPIECE_HOME",
            database.display()
        );
    }
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        let message = format!("{} is not empty; name a new folder", folder.display());
        return Err(usage(message));
    }
    let copying = copy_home(database, settings.key_home.as_ref(), folder);
    output::while_waiting("Copying", copying)
        .await
        .with_context(|| format!("cannot back up to {}", folder.display()))?;

    let has_key = settings.key_home.is_some();
    if globals.json {
        let folder = folder.to_string_lossy();
        output::print_exactly(json!({ "folder": folder, "hasKey": has_key }));
    } else {
        let key = if has_key {
            "It holds the master key, so keep it as safe as the home."
        } else {
            "It also needs the present SETPIECE_MASTER_KEY, which is not in it."
        };
        let folder = folder.display();
        output::print(format_args!(
            "Backed up to {folder}, which works as SETPIECE_HOME. {key}"
        ));
    }
    Ok(exit::DONE)
}

/// The database gets its name last, so a backup that was cut off does not look like a whole one.
async fn copy_home(database: &Path, key_home: Option<&Home>, folder: &Path) -> Result<()> {
    let copy = Home::at(folder.to_owned())?;
    // A rotation in between would leave the copy with the wrong key.
    let _lock = key_home.map(Home::lock_keys).transpose()?;
    let unfinished = tempfile::NamedTempFile::with_prefix_in("unfinished-", folder)?;
    copy_sqlite(database, unfinished.path())
        .await
        .map_err(setpiece_core::Error::from)?;
    if let Some(home) = key_home {
        copy.replace_keys(&home.read_keys()?)?;
    }
    let packs = Home::from_env()?.packs();
    if packs.exists() {
        if folder.canonicalize()?.starts_with(packs.canonicalize()?) {
            bail!("it lies inside {}, which is copied too", packs.display());
        }
        copy_folder(&packs, &copy.packs())?;
    }
    unfinished.persist(copy.database())?.sync_all()?;
    Ok(fs::File::open(folder)?.sync_all()?)
}

fn copy_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, target) = (entry.file_type()?, to.join(entry.file_name()));
        if kind.is_dir() {
            copy_folder(&entry.path(), &target)?;
        } else if kind.is_symlink() {
            symlink(fs::read_link(entry.path())?, target)?;
        } else {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
