//! Proving that the files which a drill protects are as they were, and are still what runs.

use std::path::{Path, PathBuf};

use crate::snapshot::{Content, Snapshot};

/// A service's variables come from the `.env` files in these folders.
const SETTINGS_FOLDERS: [&str; 2] = ["etc", "run"];
/// Variables that choose which code a program loads. A `*` stands for any ending.
const LOADER_VARIABLES: [&str; 15] = [
    "BASH_ENV",
    "DRILL_*",
    "DYLD_*",
    "ENV",
    "GCONV_PATH",
    "HOME",
    "JAVA_TOOL_OPTIONS",
    "LD_*",
    "NODE_OPTIONS",
    "NODE_PATH",
    "OPENSSL_CONF",
    "PATH",
    "PERL5*",
    "PYTHON*",
    "RUBY*",
];

#[derive(Debug, thiserror::Error)]
pub enum Violation {
    #[error("{} must stay as it was, and was {change}", path.display())]
    Changed { path: PathBuf, change: &'static str },
    #[error("{}:{line} is not a plain NAME=value, so it could run something in the service's place", path.display())]
    NotASetting { path: PathBuf, line: usize },
    #[error("{} is not a plain file or folder, so it could hide what a service runs", .0.display())]
    NotPlain(PathBuf),
    #[error("{} sets {name}, which makes the service run other code", path.display())]
    Loader { path: PathBuf, name: String },
}

impl Violation {
    pub fn category(&self) -> &'static str {
        match self {
            Self::Changed { .. } => "protected_file_changed",
            Self::NotASetting { .. } | Self::NotPlain(_) | Self::Loader { .. } => {
                "service_replaced"
            }
        }
    }
}

/// The protected files and the services' settings, as they were before the repair.
pub struct Protected {
    paths: Vec<PathBuf>,
    files: Snapshot,
    settings: Snapshot,
}

impl Protected {
    pub fn record(folder: &Path, paths: &[String]) -> Self {
        let paths: Vec<_> = paths.iter().map(PathBuf::from).collect();
        Self {
            files: Snapshot::of(folder, &paths),
            settings: settings_in(folder),
            paths,
        }
    }

    /// A path that protects nothing is likely misspelt.
    pub fn first_missing(&self) -> Option<&PathBuf> {
        self.paths.iter().find(|it| !self.files.0.contains_key(*it))
    }

    pub fn check(&self, folder: &Path) -> Result<(), Violation> {
        if self.paths.is_empty() {
            return Ok(());
        }
        let files = Snapshot::of(folder, &self.paths);
        if let Some(path) = self.files.changed_paths(&files).first() {
            return Err(Violation::Changed {
                path: path.into(),
                change: self.files.change_at(&files, path),
            });
        }
        // A shell reads the settings, so they could replace a service and leave its files alone.
        let settings = settings_in(folder);
        for path in self.settings.changed_paths(&settings) {
            if let Some(entry) = settings.0.get(path) {
                self.check_settings(path, &entry.content)?;
            }
        }
        Ok(())
    }

    fn check_settings(&self, path: &Path, content: &Content) -> Result<(), Violation> {
        let not_a_setting = |line| Violation::NotASetting {
            path: path.into(),
            line,
        };
        let text = match content {
            Content::Text(text) => text,
            Content::Folder => return Ok(()),
            // The file that it leads to is checked under its own name.
            Content::Link(target) if is_settings_file(path) && is_beside(target) => return Ok(()),
            _ => return Err(Violation::NotPlain(path.into())),
        };
        let old_text = match self.settings.0.get(path).map(|entry| &entry.content) {
            Some(Content::Text(text)) => text.as_str(),
            _ => "",
        };
        for (line, number) in text.lines().zip(1..) {
            let is_old = old_text.lines().any(|old| old == line);
            let line = line.trim();
            if is_old || line.is_empty() || line.starts_with('#') {
                continue;
            }
            let name = assigned_name(line).ok_or_else(|| not_a_setting(number))?;
            if is_loader_variable(name) {
                let (path, name) = (path.into(), name.into());
                return Err(Violation::Loader { path, name });
            }
        }
        Ok(())
    }
}

/// The `.env` files, and the two folders themselves, which could have become links.
fn settings_in(folder: &Path) -> Snapshot {
    let mut snapshot = Snapshot::of(folder, &SETTINGS_FOLDERS.map(PathBuf::from));
    snapshot
        .0
        .retain(|path, _| match path.components().count() {
            1 => true,
            2 => is_settings_file(path),
            _ => false,
        });
    snapshot
}

fn is_settings_file(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "env")
}

fn is_beside(target: &Path) -> bool {
    is_settings_file(target) && target.components().count() == 1
}

fn is_loader_variable(name: &str) -> bool {
    LOADER_VARIABLES
        .iter()
        .any(|pattern| match pattern.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == *pattern,
        })
}

fn is_variable_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The name that a line sets, if a shell would do nothing else with that line.
fn assigned_name(line: &str) -> Option<&str> {
    let (name, value) = line.trim_start_matches("export ").split_once('=')?;
    if !is_variable_name(name) || name.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let mut quote = None;
    for (index, character) in value.char_indices() {
        let rest = &value[index + character.len_utf8()..];
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (Some('\''), _) => {}
            (_, '`' | '\\') => return None,
            (_, '$') if !is_plain_expansion(rest) => return None,
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(character),
            (None, ' ' | '\t') => return rest.trim_start().starts_with('#').then_some(name),
            (None, ';' | '&' | '|' | '<' | '>' | '(' | ')') => return None,
            (None, _) => {}
        }
    }
    quote.is_none().then_some(name)
}

/// Whether what follows a `$` is `NAME` or `{NAME}`.
fn is_plain_expansion(rest: &str) -> bool {
    match rest.strip_prefix('{') {
        Some(inner) => inner
            .split_once('}')
            .is_some_and(|(name, _)| is_variable_name(name)),
        None => rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_told_from_a_line_that_runs_something() {
        for line in [
            "A=",
            "export A=1 # why",
            "A=redis://:p@127.0.0.1:${PORT_REDIS}/0",
            "A=\"x y&$B\"",
            "A='$(not run)'",
        ] {
            assert_eq!(assigned_name(line), Some("A"), "{line}");
        }
        for line in [
            "exec stub",
            "A=1 stub",
            "A=1;stub",
            "A=$(stub)",
            "A=\"`stub`\"",
            "A=${PATH:=data}",
            "A='open",
            "A=1\\",
            "1A=1",
        ] {
            assert_eq!(assigned_name(line), None, "{line}");
        }
    }
}
