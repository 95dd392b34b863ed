//! What the files of a drill and of a pack are called, and what else may be a name.

use std::path::Path;

pub const MANIFEST: &str = "scenario.toml";
pub const HOOKS_FILE: &str = "scenario.conf";
pub const META: &str = "meta.json";
pub const PACK_FILE: &str = "replaybook-pack.toml";
pub const COMPOSE_FILES: [&str; 4] = [
    "docker-compose.yml",
    "docker-compose.yaml",
    "compose.yml",
    "compose.yaml",
];

/// Whether it can name a drill, a service or a pack.
pub fn is_name(text: &str) -> bool {
    setpiece_common::text::is_slug(text, 100)
}

pub fn is_drill(folder: &Path) -> bool {
    [MANIFEST, META]
        .iter()
        .any(|file| folder.join(file).is_file())
}

/// The last part of a path.
pub fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
