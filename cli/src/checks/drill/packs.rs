//! Choosing drills, and keeping packs in the home.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use setpiece_checks::source::Invalid;
use setpiece_common::text::suggest;
use setpiece_core::home::Home;
use setpiece_drills::pack::{PACK_FILE, Pack, is_drill};
use setpiece_drills::{Drill, DrillCopy};

use crate::exit::usage;
use crate::output::{self, count};

#[derive(clap::Args)]
pub struct PackArgs {
    /// A pack's folder, the id of one that was added, or `bundled`, which is the default. Can be repeated
    #[arg(long = "pack", value_name = "PACK")]
    packs: Vec<String>,
}

fn kept_at(id: &str) -> Result<PathBuf> {
    Ok(Home::from_env()?.packs().join(id.replace('/', "+")))
}

fn drills_in(folder: &Path) -> Result<Vec<DrillCopy>> {
    let (pack, only) = Pack::read(folder)?;
    let drills: Vec<_> = pack
        .drills()
        .into_iter()
        .filter(|drill| only.as_ref().is_none_or(|id| *id == drill.id))
        .collect();
    if drills.is_empty() {
        Err(usage(format!(
            "{} holds no drill: no folder in it has a scenario.toml or a meta.json",
            folder.display()
        )))
    } else {
        Ok(drills)
    }
}

fn check_all(copies: Vec<DrillCopy>) -> Result<Vec<Drill>> {
    Ok(Invalid::collect(copies.into_iter().map(DrillCopy::check))?)
}

impl PackArgs {
    /// Each name is a drill's id, or a folder. With none, all drills of the packs.
    pub fn select(&self, names: &[String]) -> Result<Vec<Drill>> {
        let mut all = if self.packs.is_empty() {
            Pack::bundled().drills()
        } else {
            Vec::new()
        };
        for name in &self.packs {
            all.extend(match name.as_str() {
                "bundled" => Pack::bundled().drills(),
                folder if Path::new(folder).is_dir() => drills_in(folder.as_ref())?,
                id if kept_at(id)?.is_dir() => drills_in(&kept_at(id)?)?,
                _ => {
                    return Err(usage(format!(
                        "`{name}` is neither a folder nor a pack that `setpiece drill add` has added"
                    )));
                }
            });
        }
        let mut places = HashMap::new();
        if let Some((drill, other)) = all
            .iter()
            .find_map(|drill| Some((drill, places.insert(&drill.id, &drill.place)?)))
        {
            return Err(usage(format!(
                "two drills have the id `{}`: {other} and {}",
                drill.id, drill.place
            )));
        }
        let named = |name: &String| match all.iter().find(|drill| drill.id == *name) {
            _ if is_drill(name.as_ref()) => drills_in(name.as_ref()),
            Some(drill) => Ok(vec![drill.clone()]),
            None if Path::new(name).is_dir() => drills_in(name.as_ref()),
            None => Err(usage(format!(
                "there is no drill `{name}`{}",
                suggest(name, all.iter().map(|drill| drill.id.as_str()))
            ))),
        };
        check_all(if names.is_empty() {
            all.clone()
        } else {
            names
                .iter()
                .map(named)
                .collect::<Result<Vec<_>>>()?
                .concat()
        })
    }
}

/// Runs none of the pack's scripts.
pub fn add(source: &str, as_json: bool) -> Result<()> {
    let clone = tempfile::tempdir()?;
    let folder = if Path::new(source).is_dir() {
        Path::new(source)
    } else {
        clone.path()
    };
    if folder == clone.path() {
        let mut git = std::process::Command::new("git");
        git.args([
            "-c",
            "protocol.ext.allow=never",
            "clone",
            "--quiet",
            "--depth=1",
            "--",
            source,
        ])
        .arg(folder);
        ensure!(
            git.status().context("cannot run git")?.success(),
            "that is not a folder, and git could not clone it"
        );
    }
    if !folder.join(PACK_FILE).is_file() {
        return Err(usage(format!(
            "that is not a pack: it has no {PACK_FILE} at its top"
        )));
    }
    let (pack, _) = Pack::read(folder)?;
    let drills = check_all(pack.drills())?;

    let kept = kept_at(&pack.identity.id)?;
    let keep = || {
        let packs = kept.parent().unwrap_or(&kept);
        std::fs::create_dir_all(packs)?;
        let staging = tempfile::tempdir_in(packs)?;
        pack.files.write_to(&staging.path().join("new"))?;
        if kept.exists() {
            std::fs::rename(&kept, staging.path().join("old"))?;
        }
        std::fs::rename(staging.path().join("new"), &kept)
    };
    keep().with_context(|| format!("cannot write {}", kept.display()))?;
    output::warn(
        "a pack's scripts run with your rights when you play, run or test its drills. Read them first, unless you trust its authors",
    );
    let identity = &pack.identity;
    if as_json {
        output::print_exactly(setpiece_core::json::text(identity));
    } else {
        output::print(format_args!(
            "Added {0} {1} (hash {2:.12}), with {3}. Select it with `--pack {0}`.",
            identity.id,
            identity.version,
            identity.hash,
            count(drills.len(), "drill")
        ));
    }
    Ok(())
}
