//! The leak audit: nothing that the repairer can see may give the answer away.

use std::path::Path;

use crate::manifest::LeakAudit;

/// Larger files are data, which no one reads.
const FILE_BYTES: u64 = 4 << 20;

/// It says where a forbidden string is but not what it is, since that is the answer.
#[derive(Debug, thiserror::Error)]
pub enum AuditError {
    #[error("forbidden string {number} is in {place}")]
    Leak { number: usize, place: String },
    #[error("`{0}` cannot be audited, since it is not in the drill's folder")]
    MissingPath(String),
}

/// Looks for each forbidden string, in any letter case, in the briefing and in the names and the
/// content of the files.
pub fn audit(rules: &LeakAudit, folder: &Path, briefing: &str) -> Result<(), AuditError> {
    let mut unread = Vec::new();
    for written in &rules.scan_paths {
        let path = folder.join(written.trim_start_matches('/'));
        if !path.exists() {
            return Err(AuditError::MissingPath(written.clone()));
        }
        unread.push(path);
    }
    if unread.is_empty() {
        unread.push(folder.to_owned());
    }

    search(rules, briefing, "the page or the instruction")?;
    while let Some(path) = unread.pop() {
        let Ok(metadata) = path.symlink_metadata() else {
            continue;
        };
        let name = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy();
        search(rules, &name, "the name of a file")?;
        if metadata.is_dir()
            && let Ok(entries) = std::fs::read_dir(&path)
        {
            unread.extend(entries.flatten().map(|entry| entry.path()));
        }
        if metadata.is_file()
            && metadata.len() <= FILE_BYTES
            && let Ok(content) = std::fs::read(&path)
        {
            search(rules, &String::from_utf8_lossy(&content), &name)?;
        }
    }
    Ok(())
}

fn search(rules: &LeakAudit, text: &str, place: &str) -> Result<(), AuditError> {
    let text = text.to_lowercase();
    for (index, forbidden) in rules.forbidden_strings.iter().enumerate() {
        if text.contains(&forbidden.to_lowercase()) {
            return Err(AuditError::Leak {
                number: index + 1,
                place: place.into(),
            });
        }
    }
    Ok(())
}
