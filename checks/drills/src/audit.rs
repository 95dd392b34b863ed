//! The leak audit: nothing that the repairer can see may give the answer away.

use std::path::Path;

use super::manifest::LeakAudit;

/// Larger files are data, which no one reads.
const FILE_BYTES: u64 = 4 << 20;

impl LeakAudit {
    /// Says where a forbidden string is, in any letter case, but not which: that is the answer.
    pub fn find(&self, folder: &Path, briefing: &str) -> Option<String> {
        let forbidden: Vec<_> = self
            .forbidden_strings
            .iter()
            .map(|text| text.to_lowercase())
            .collect();
        let found_in = |text: &str, place: &str| {
            let text = text.to_lowercase();
            forbidden
                .iter()
                .position(|secret| text.contains(secret))
                .map(|number| format!("forbidden string {} is in {place}", number + 1))
        };
        let mut unread: Vec<_> = self
            .scan_paths
            .iter()
            .map(|path| folder.join(path.trim_start_matches('/')))
            .collect();
        if let Some((missing, _)) = self
            .scan_paths
            .iter()
            .zip(&unread)
            .find(|(_, path)| !path.exists())
        {
            return Some(format!(
                "`{missing}` cannot be audited, since it is not in the drill's folder"
            ));
        }
        unread.extend(self.scan_paths.is_empty().then(|| folder.to_owned()));
        let mut found = found_in(briefing, "the page or the instruction");
        while let (None, Some(path)) = (&found, unread.pop()) {
            let Ok(kind) = path.symlink_metadata() else {
                continue;
            };
            let name = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy();
            unread.extend(
                kind.is_dir()
                    .then(|| std::fs::read_dir(&path))
                    .into_iter()
                    .flatten()
                    .flatten()
                    .flatten()
                    .map(|entry| entry.path()),
            );
            let content = (kind.is_file() && kind.len() <= FILE_BYTES)
                .then(|| std::fs::read(&path).ok())
                .flatten()
                .unwrap_or_default();
            found = found_in(&name, "the name of a file")
                .or_else(|| found_in(&String::from_utf8_lossy(&content), &name));
        }
        found
    }
}
