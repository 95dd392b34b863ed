//! What is in the drill's folder at one moment, and how two such moments differ.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use setpiece_common::text::sha256_hex;
use similar::TextDiff;

use crate::guarded;

/// A larger file is known by its size and by when it last changed, which no process can set.
const FILE_BYTES: u64 = 256 << 10;
/// These two keep a repairer from filling this process's memory.
const MOST_ENTRIES: usize = 100_000;
const MOST_TEXT_BYTES: usize = 64 << 20;
/// A database changes many files, and their names say little.
const MOST_BINARY_FILES: usize = 20;

#[derive(PartialEq)]
pub enum Content {
    Folder,
    Text(String),
    Link(PathBuf),
    /// Something that differs whenever the content does.
    Binary(String),
}

#[derive(PartialEq)]
pub struct Entry {
    pub content: Content,
    permissions: u32,
}

/// Each entry by its path from the drill's folder.
#[derive(Default)]
pub struct Snapshot(pub BTreeMap<PathBuf, Entry>);

impl Snapshot {
    /// Reads each of `paths` and all that is under it. It follows no link, even on the way there.
    pub fn of(folder: &Path, paths: &[PathBuf]) -> Self {
        let mut snapshot = Self::default();
        let mut text_bytes = 0;
        let mut unread = vec![PathBuf::new()];
        while let Some(parent) = unread.pop() {
            let Ok(entries) = std::fs::read_dir(folder.join(&parent)) else {
                continue;
            };
            for entry in entries.flatten() {
                let path = parent.join(entry.file_name());
                let is_wanted = |it: &PathBuf| path.starts_with(it) || it.starts_with(&path);
                if !paths.iter().any(is_wanted) || snapshot.0.len() >= MOST_ENTRIES {
                    continue;
                }
                let Ok(metadata) = entry.metadata() else {
                    continue;
                };
                let content = read(folder, &path, &metadata, text_bytes < MOST_TEXT_BYTES);
                match &content {
                    Content::Folder => unread.push(path.clone()),
                    Content::Text(text) => text_bytes += text.len(),
                    _ => {}
                }
                let permissions = metadata.mode() & 0o777;
                let entry = Entry {
                    content,
                    permissions,
                };
                snapshot.0.insert(path, entry);
            }
        }
        snapshot
    }

    /// All but the logs, which change by themselves.
    pub fn of_all(folder: &Path) -> Self {
        let mut snapshot = Self::of(folder, &[PathBuf::new()]);
        snapshot.0.retain(|path, _| !path.starts_with("logs"));
        snapshot
    }

    /// The paths that were added, removed or changed, in order.
    pub fn changed_paths<'a>(&'a self, later: &'a Self) -> BTreeSet<&'a Path> {
        let all = self.0.keys().chain(later.0.keys());
        all.filter(|path| self.0.get(*path) != later.0.get(*path))
            .map(PathBuf::as_path)
            .collect()
    }

    /// What has happened to a path that has changed.
    pub fn change_at(&self, later: &Self, path: &Path) -> &'static str {
        match (self.0.get(path), later.0.get(path)) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        }
    }

    /// A unified diff of the text files, and then a line for each other change.
    pub fn diff(&self, later: &Self) -> String {
        let mut diff = String::new();
        let mut notes = Vec::new();
        let mut binary = Vec::new();
        for path in self.changed_paths(later) {
            let (old, new) = (self.0.get(path), later.0.get(path));
            let note = format!("{}: {}", self.change_at(later, path), path.display());
            match (old, new) {
                (Some(old), Some(new)) if old.content == new.content => {
                    notes.push(format!("{note}, to the mode {:o}", new.permissions));
                }
                _ => match (text_of(old), text_of(new), new.map(|it| &it.content)) {
                    (Some(old), Some(new), _) if old != new => diff += &unified(path, old, new),
                    (_, _, Some(Content::Link(target))) => {
                        notes.push(format!("{note}, a link to {}", target.display()));
                    }
                    (Some(_), Some(_), _) => notes.push(note),
                    _ => binary.push(note),
                },
            }
        }
        if binary.len() > MOST_BINARY_FILES {
            let more = binary.split_off(MOST_BINARY_FILES).len();
            binary.push(format!("and {more} more that are not text"));
        }
        for note in notes.into_iter().chain(binary) {
            diff += &format!("# {note}\n");
        }
        diff
    }
}

/// A file that is not there counts as empty.
fn text_of(entry: Option<&Entry>) -> Option<&str> {
    match entry.map(|entry| &entry.content) {
        None => Some(""),
        Some(Content::Text(text)) => Some(text),
        Some(_) => None,
    }
}

fn unified(path: &Path, old: &str, new: &str) -> String {
    let name = path.display();
    TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_lines(old, new)
        .unified_diff()
        .header(&format!("a/{name}"), &format!("b/{name}"))
        .to_string()
}

fn read(folder: &Path, path: &Path, metadata: &Metadata, keeps_text: bool) -> Content {
    if metadata.is_dir() {
        return Content::Folder;
    }
    if let Ok(target) = folder.join(path).read_link() {
        return Content::Link(target);
    }
    let mut bytes = Vec::new();
    if metadata.len() <= FILE_BYTES
        && let Ok(file) = guarded::read(folder, path)
        && file.take(FILE_BYTES).read_to_end(&mut bytes).is_ok()
    {
        return match std::str::from_utf8(&bytes) {
            Ok(text) if keeps_text && !text.contains('\0') => Content::Text(text.to_owned()),
            _ => Content::Binary(sha256_hex(&bytes)),
        };
    }
    let (seconds, nanoseconds) = (metadata.ctime(), metadata.ctime_nsec());
    Content::Binary(format!("{} {seconds}.{nanoseconds}", metadata.len()))
}
