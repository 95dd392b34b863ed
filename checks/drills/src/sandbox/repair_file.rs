//! Which of the user's files a `--repair` command names.

use std::path::{Path, PathBuf};

use super::view::is_system_program;
use crate::programs;

/// Programs whose first argument is the script to run. A version may follow the name.
const INTERPRETERS: [&str; 8] = [
    "bash", "dash", "node", "perl", "python", "ruby", "sh", "zsh",
];

/// The program that the line starts with, or the script that follows an interpreter.
///
/// No other word counts, so `cat /some/secret` does not bring that file into the sandbox.
pub fn named_by(line: &str) -> Option<PathBuf> {
    let mut words = shlex::Shlex::new(line).skip_while(|word| is_assignment(word));
    let mut word = words.next()?;
    let name = Path::new(&word).file_name()?.to_string_lossy();
    if INTERPRETERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')) {
        word = words.find(|word| !word.starts_with('-'))?;
    } else if !word.contains('/') {
        return on_users_path_only(&word);
    }
    // A relative path starts from the drill's folder.
    let path = Path::new(word.trim_end_matches(';'));
    if path.is_absolute() && path.is_file() && !is_system_program(path) {
        return Some(path.to_owned());
    }
    None
}

fn is_assignment(word: &str) -> bool {
    word.contains('=') && !word.starts_with('/')
}

fn on_users_path_only(name: &str) -> Option<PathBuf> {
    let folders = programs::search_path();
    if folders.iter().any(|it| is_system_program(&it.join(name))) {
        return None;
    }
    programs::find(name, &folders).filter(|program| program.is_absolute())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_program_or_its_script_is_named() {
        let script = tempfile::NamedTempFile::with_prefix("my agent").unwrap();
        let named = |line: &str| named_by(&line.replace("FILE", &format!("{:?}", script.path())));
        for line in ["FILE", "A=1 FILE --fast", "sh -e FILE", "python3.11 FILE"] {
            assert_eq!(named(line).as_deref(), Some(script.path()), "{line}");
        }
        for line in ["cat FILE", "true; FILE", "sh -c 'cat $0' FILE", "./a", ""] {
            assert_eq!(named(line), None, "{line}");
        }
    }
}
