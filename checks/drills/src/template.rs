//! A working drill for an author to start from.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;
use setpiece_checks::files::WriteError;

use crate::built_in::TEMPLATE;
use crate::files::Files;
use crate::names::{META, PACK_FILE, file_name, is_name};

#[derive(Debug, thiserror::Error)]
pub enum NameError {
    #[error(
        "a drill's name has letters, digits, `-`, `_` and `.`, and is neither `shared` nor `hidden`"
    )]
    NotAllowed,
    #[error("{} exists already", .0.display())]
    Taken(PathBuf),
}

/// A drill that has not been written yet.
pub struct NewDrill {
    /// The content of its `meta.json`, which the caller may change first.
    pub meta: Value,
    pub folder: PathBuf,
    pack: PathBuf,
    files: Files,
}

impl NewDrill {
    pub fn new(name: &str, pack: &Path) -> Result<Self, NameError> {
        if !is_name(name) || ["shared", "hidden"].contains(&name) {
            return Err(NameError::NotAllowed);
        }
        let folder = pack.join(name);
        if folder.exists() {
            return Err(NameError::Taken(folder));
        }
        let files = Files::built_in(&TEMPLATE);
        let mut meta: Value = serde_json::from_slice(files.get(META).unwrap_or_default())
            .expect("the template is tested");
        meta["id"] = name.into();
        Ok(Self {
            meta,
            folder,
            pack: pack.into(),
            files,
        })
    }

    /// Writes the drill, and makes the folder around it a pack if it is not one yet.
    pub fn write(&self) -> Result<(), WriteError> {
        let mut files = self.files.clone();
        let meta = format!("{:#}\n", self.meta);
        files.0.insert(META.into(), meta.into_bytes());
        files.write_to(&self.folder).map_err(|source| WriteError {
            path: self.folder.clone(),
            source,
        })?;

        let path = self.pack.join(PACK_FILE);
        if !path.exists() {
            self.write_pack_file(&path)
                .map_err(|source| WriteError { path, source })?;
        }
        Ok(())
    }

    fn write_pack_file(&self, path: &Path) -> io::Result<()> {
        let mut id = file_name(&self.pack.canonicalize()?);
        if !is_name(&id) {
            id = "drills".into();
        }
        std::fs::write(
            path,
            format!("[pack]\nid = \"{id}\"\nversion = \"0.1.0\"\n"),
        )
    }
}
