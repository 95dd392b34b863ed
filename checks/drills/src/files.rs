//! A tree of files in memory.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use include_dir::Dir;
use ring::digest;
use serde::{Deserialize, Serialize};

use crate::built_in;

const MOST_BYTES: u64 = 64 << 20;
const MOST_FILES: usize = 10_000;
const SKIPPED: [&str; 3] = [".git", ".DS_Store", "__pycache__"];
const TEXT_ENDINGS: [&str; 9] = [
    ".sh", ".toml", ".json", ".md", ".env", ".conf", ".sql", ".yml", ".yaml",
];

/// Each file's content by its path, with `/` between folders.
#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Files(pub BTreeMap<String, Vec<u8>>);

impl Files {
    /// Text that was saved on Windows is stored as if it had not been, since shells cannot run it.
    fn insert(&mut self, path: String, bytes: Vec<u8>) {
        let content = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let is_text =
            content.starts_with(b"#!") || TEXT_ENDINGS.iter().any(|ending| path.ends_with(ending));
        let stored = match std::str::from_utf8(content) {
            Ok(text) if is_text => text.replace("\r\n", "\n").into_bytes(),
            _ => bytes,
        };
        self.0.insert(path, stored);
    }

    pub fn single(path: &str, content: &[u8]) -> Self {
        Self(BTreeMap::from([(path.to_owned(), content.to_vec())]))
    }

    /// The files of a folder that is built into the program.
    pub fn built_in(folder: &'static Dir) -> Self {
        let mut files = Self::default();
        for file in built_in::files_in(folder) {
            if !file.path().iter().any(|part| part == "__pycache__") {
                let path = file.path().to_string_lossy().into_owned();
                files.insert(path, file.contents().into());
            }
        }
        files
    }

    /// Reads all that is under `start`, and names each file by its path from `root`.
    pub fn read(root: &Path, start: &Path) -> io::Result<Self> {
        let mut files = Self::default();
        let mut size = 0;
        let mut unread = vec![start.to_owned()];
        while let Some(folder) = unread.pop() {
            for entry in std::fs::read_dir(folder)? {
                let entry = entry?;
                let path = entry.path();
                let metadata = entry.metadata()?;
                if metadata.is_file() {
                    size += metadata.len();
                }
                if SKIPPED.iter().any(|skipped| path.ends_with(skipped)) {
                    continue;
                }
                if size > MOST_BYTES || files.0.len() >= MOST_FILES {
                    return Err(io::Error::other(format!(
                        "a pack may have {MOST_FILES} files and {} MiB at most",
                        MOST_BYTES >> 20
                    )));
                }
                let relative = path.strip_prefix(root).unwrap_or(&path);
                let name = relative.to_string_lossy().into_owned();
                if metadata.is_dir() {
                    unread.push(path);
                } else if metadata.is_file() {
                    files.insert(name, std::fs::read(&path)?);
                } else {
                    return Err(io::Error::other(format!(
                        "{name} is a link or a device, and a pack holds only files and folders"
                    )));
                }
            }
        }
        Ok(files)
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name.trim_start_matches("./")).map(Vec::as_slice)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name)
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }

    pub fn is_script(name: &str, content: &[u8]) -> bool {
        content.starts_with(b"#!") || name.ends_with(".sh")
    }

    /// Its scripts can be run.
    pub fn write_to(&self, folder: &Path) -> io::Result<()> {
        for (name, bytes) in &self.0 {
            let path = folder.join(name);
            std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
            std::fs::write(&path, bytes)?;
            if Self::is_script(name, bytes) {
                std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755))?;
            }
        }
        Ok(())
    }

    /// The files in one folder, named by their paths from there.
    pub fn under(&self, folder: &str) -> Self {
        let prefix = format!("{folder}/");
        let mut inside = Self::default();
        for (path, bytes) in &self.0 {
            if let Some(rest) = path.strip_prefix(&prefix) {
                inside.0.insert(rest.to_owned(), bytes.clone());
            }
        }
        inside
    }

    pub fn without(&self, is_left_out: impl Fn(&str) -> bool) -> Self {
        let mut kept = Self::default();
        for (path, bytes) in &self.0 {
            if !is_left_out(path) {
                kept.0.insert(path.clone(), bytes.clone());
            }
        }
        kept
    }

    /// The SHA-256 of every file's path and content.
    pub fn hash(&self) -> String {
        let mut context = digest::Context::new(&digest::SHA256);
        for (path, bytes) in &self.0 {
            for part in [path.as_bytes(), bytes] {
                context.update(&(part.len() as u64).to_be_bytes());
                context.update(part);
            }
        }
        hex::encode(context.finish())
    }
}
