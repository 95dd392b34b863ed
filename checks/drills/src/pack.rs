//! Packs: folders of drills. One is read into memory whole, and its hash is that copy's.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use include_dir::{Dir, include_dir};
use serde::Deserialize;
use setpiece_checks::source::{Invalid, Problem, Source};

use crate::drill::{DrillCopy, PackIdentity};
use crate::files::Files;
use crate::names::{MANIFEST, META, PACK_FILE, file_name, is_drill, is_name};

static BUNDLED: Dir = include_dir!("$CARGO_MANIFEST_DIR/bundled");

pub struct Pack {
    pub identity: PackIdentity,
    pub files: Files,
    /// Where it came from, for messages.
    place: String,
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
        let pack = Self::new(files, shown_path(root), &file_name(root))?;
        Ok((pack, drill))
    }

    fn new(files: Files, place: String, folder_name: &str) -> Result<Self, Invalid> {
        let mut identity = PackIdentity {
            id: folder_name.into(),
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
