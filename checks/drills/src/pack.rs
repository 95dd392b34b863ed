//! Packs: folders of drills. One is read into memory whole, and its hash is that copy's.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use setpiece_checks::source::{Invalid, Problem, Source};

use crate::built_in::BUNDLED;
use crate::drill::{DrillCopy, PackIdentity};
use crate::files::Files;
use crate::names::{MANIFEST, META, PACK_FILE, file_name, is_drill, is_name};

pub struct Pack {
    pub identity: PackIdentity,
    pub files: Files,
    /// Where it came from, for messages.
    place: String,
    /// The folder that was read. The bundled pack has none.
    folder: Option<PathBuf>,
}

#[derive(Deserialize)]
struct PackFile {
    pack: Named,
}

#[derive(Deserialize)]
struct Named {
    id: String,
    version: toml::Value,
}

impl Pack {
    pub fn bundled() -> Self {
        Self::new(Files::built_in(&BUNDLED), "bundled".into(), "bundled")
            .expect("the bundled pack is tested")
    }

    /// `folder` is a pack, or one drill, whose id then comes back too.
    pub fn read(folder: &Path) -> Result<(Self, Option<String>), Invalid> {
        let unreadable = |error: io::Error| {
            Invalid(vec![Problem {
                file: folder.display().to_string(),
                line: 1,
                message: error.to_string(),
            }])
        };
        let named = folder.canonicalize().map_err(unreadable)?;
        let (root, drill) = if is_drill(&named) {
            (named.parent().unwrap_or(&named), Some(file_name(&named)))
        } else {
            (named.as_path(), None)
        };
        // The folder around a drill is read only if that folder is a pack.
        let start = if root.join(PACK_FILE).is_file() {
            root
        } else {
            &named
        };
        let files = Files::read(root, start).map_err(unreadable)?;
        // An added pack's folder is named after its id, with `+` for `/`.
        let id = file_name(root).replace('+', "/");
        let mut pack = Self::new(files, shown_path(root), &id)?;
        pack.folder = Some(start.to_owned());
        Ok((pack, drill))
    }

    /// `id` is its id unless it has a file that names it.
    fn new(files: Files, place: String, id: &str) -> Result<Self, Invalid> {
        let mut identity = PackIdentity {
            id: id.into(),
            version: "unversioned".into(),
            hash: files.hash(),
        };
        if let Some(bytes) = files.get(PACK_FILE) {
            let source = Source::decode(format!("{place}/{PACK_FILE}"), bytes)?;
            let Named { id, version } = source.toml::<PackFile>()?.pack;
            if !id.split('/').all(is_name) {
                return Err(source.invalid(
                    source.line_of(&id),
                    "a pack's `id` has letters, digits, `-`, `_`, `.` and `/`",
                ));
            }
            identity.id = id;
            identity.version = match version {
                toml::Value::String(text) => text,
                other => other.to_string(),
            };
        }
        Ok(Self {
            identity,
            files,
            place,
            folder: None,
        })
    }

    /// One for each folder that has a `scenario.toml` or a `meta.json`, in the order of their ids.
    pub fn drills(&self) -> Vec<DrillCopy> {
        let mut ids = BTreeSet::new();
        for path in self.files.0.keys() {
            if let Some((id, MANIFEST | META)) = path.split_once('/') {
                ids.insert(id);
            }
        }
        let copy = |id: &str| DrillCopy {
            id: id.into(),
            pack: self.identity.clone(),
            place: format!("{}/{id}", self.place),
            files: self.files.under(id),
            shared: self.files.under("shared"),
            hidden: self.files.under("hidden"),
            pack_folder: self.folder.clone(),
        };
        ids.into_iter().map(copy).collect()
    }
}

/// A path from the current folder, if it is under that.
fn shown_path(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let relative = path.strip_prefix(here).unwrap_or(path);
    if relative == "" {
        ".".into()
    } else {
        relative.display().to_string()
    }
}
