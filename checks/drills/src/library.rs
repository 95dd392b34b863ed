//! Choosing drills from packs, and keeping the packs that a user adds.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use setpiece_checks::files::WriteError;
use setpiece_checks::source::Invalid;
use setpiece_common::text::suggest;

use crate::drill::{Drill, DrillCopy, PackIdentity};
use crate::names::{PACK_FILE, file_name, is_drill, is_name};
use crate::pack::Pack;

/// What was named is not a drill or a pack that can be used.
#[derive(Debug, thiserror::Error)]
pub enum SelectError {
    #[error("`{0}` is neither a folder nor a pack that `setpiece drill add` has added")]
    UnknownPack(String),
    #[error("that is one drill, and not a pack: add the folder around it")]
    NotAPack,
    #[error("`{0}` cannot be a pack's id: give the pack a {PACK_FILE}")]
    NoId(String),
    #[error("{} holds no drill: no folder in it has a scenario.toml or a meta.json", .0.display())]
    NoDrill(PathBuf),
    #[error("there is no drill `{name}`{suggestion}")]
    UnknownDrill { name: String, suggestion: String },
    #[error("two drills have the id `{id}`: {first} and {second}")]
    SameId {
        id: String,
        first: String,
        second: String,
    },
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

#[derive(Debug, thiserror::Error)]
pub enum AddError {
    #[error("cannot run git")]
    Git(#[source] io::Error),
    #[error("that is not a folder, and git could not clone it{}", if *.on_github { " from GitHub" } else { "" })]
    NotCloned { on_github: bool },
    #[error(transparent)]
    Unusable(#[from] SelectError),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct AddedPack {
    pub identity: PackIdentity,
    pub drill_count: usize,
}

/// Finds and checks drills.
///
/// Each of `packs` is a folder, `bundled`, or the id of a pack that was added to `added_packs`.
/// With none, the bundled pack is used. Each of `names` is a drill's id or a folder. With none,
/// all drills of the packs are chosen.
pub fn select(
    packs: &[String],
    names: &[String],
    added_packs: Option<&Path>,
) -> Result<Vec<Drill>, SelectError> {
    let mut all = Vec::new();
    if packs.is_empty() {
        all = Pack::bundled().drills();
    }
    for pack in packs {
        all.extend(drills_of_pack(pack, added_packs)?);
    }
    check_ids_differ(&all)?;
    if names.is_empty() {
        return check_all(all);
    }

    let mut chosen = Vec::new();
    for name in names {
        let path = Path::new(name);
        if is_drill(path) {
            chosen.extend(drills_in(path)?);
        } else if let Some(drill) = all.iter().find(|drill| drill.id == *name) {
            chosen.push(drill.clone());
        } else if path.is_dir() {
            chosen.extend(drills_in(path)?);
        } else {
            return Err(SelectError::UnknownDrill {
                name: name.clone(),
                suggestion: suggest(name, all.iter().map(|drill| drill.id.as_str())),
            });
        }
    }
    check_all(chosen)
}

/// Whether `select` will look for this pack among the added ones.
pub fn is_pack_id(name: &str) -> bool {
    name != "bundled" && !Path::new(name).is_dir()
}

fn drills_of_pack(name: &str, added_packs: Option<&Path>) -> Result<Vec<DrillCopy>, SelectError> {
    if name == "bundled" {
        return Ok(Pack::bundled().drills());
    }
    if Path::new(name).is_dir() {
        return drills_in(Path::new(name));
    }
    match added_packs.map(|added_packs| folder_of(added_packs, name)) {
        Some(folder) if folder.is_dir() => drills_in(&folder),
        _ => Err(SelectError::UnknownPack(name.into())),
    }
}

/// `folder` is a pack, or one drill.
fn drills_in(folder: &Path) -> Result<Vec<DrillCopy>, SelectError> {
    let (pack, only) = Pack::read(folder)?;
    let mut drills = pack.drills();
    if let Some(id) = only {
        drills.retain(|drill| drill.id == id);
    }
    if drills.is_empty() {
        return Err(SelectError::NoDrill(folder.into()));
    }
    Ok(drills)
}

fn check_ids_differ(drills: &[DrillCopy]) -> Result<(), SelectError> {
    let mut places = HashMap::new();
    for drill in drills {
        if let Some(first) = places.insert(&drill.id, &drill.place) {
            return Err(SelectError::SameId {
                id: drill.id.clone(),
                first: first.clone(),
                second: drill.place.clone(),
            });
        }
    }
    Ok(())
}

fn check_all(copies: Vec<DrillCopy>) -> Result<Vec<Drill>, SelectError> {
    Ok(Invalid::collect(copies.into_iter().map(DrillCopy::check))?)
}

fn folder_of(added_packs: &Path, id: &str) -> PathBuf {
    added_packs.join(id.replace('/', "+"))
}

/// Copies a pack into `added_packs`, from a folder, a git URL, or `OWNER/REPO` on GitHub. It runs
/// none of the pack's scripts.
pub fn add(source: &str, added_packs: &Path) -> Result<AddedPack, AddError> {
    let clone = tempfile::tempdir()?;
    let mut folder = clone.path();
    let name = if Path::new(source).is_dir() {
        folder = Path::new(source);
        file_name(&folder.canonicalize()?)
    } else if is_github_name(source) {
        let name = source.trim_end_matches(".git");
        git_clone(&format!("https://github.com/{name}.git"), folder, true)?;
        name.to_owned()
    } else {
        git_clone(source, folder, false)?;
        let last_part = source.trim_end_matches('/').rsplit(['/', ':']).next();
        last_part
            .unwrap_or_default()
            .trim_end_matches(".git")
            .to_owned()
    };
    if is_drill(folder) {
        return Err(SelectError::NotAPack.into());
    }
    let (mut pack, _) = Pack::read(folder).map_err(SelectError::Invalid)?;
    let drills = check_all(pack.drills())?;
    // replaybook's own pack has no such file, so it is named after where it came from.
    if pack.files.get(PACK_FILE).is_none() {
        if drills.is_empty() {
            return Err(SelectError::NoDrill(name.into()).into());
        }
        if name == "bundled" || !name.split('/').all(is_name) {
            return Err(SelectError::NoId(name).into());
        }
        pack.identity.id = name;
    }

    let path = folder_of(added_packs, &pack.identity.id);
    store(&pack, added_packs, &path).map_err(|source| WriteError { path, source })?;
    Ok(AddedPack {
        identity: pack.identity,
        drill_count: drills.len(),
    })
}

fn is_github_name(source: &str) -> bool {
    let parts = source.split_once('/');
    parts.is_some_and(|(owner, repository)| is_name(owner) && is_name(repository))
}

fn git_clone(url: &str, folder: &Path, on_github: bool) -> Result<(), AddError> {
    // The `ext` protocol would let a URL run a command.
    let status = std::process::Command::new("git")
        .args(["-c", "protocol.ext.allow=never"])
        .args(["clone", "--quiet", "--depth=1", "--", url])
        .arg(folder)
        .status()
        .map_err(AddError::Git)?;
    if status.success() {
        Ok(())
    } else {
        Err(AddError::NotCloned { on_github })
    }
}

/// The old copy is replaced only once the new one is whole.
fn store(pack: &Pack, added_packs: &Path, folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(added_packs)?;
    let staging = tempfile::tempdir_in(added_packs)?;
    let new = staging.path().join("new");
    pack.files.write_to(&new)?;
    if folder.exists() {
        std::fs::rename(folder, staging.path().join("old"))?;
    }
    std::fs::rename(new, folder)
}
