//! The folders that are built into the program.

use include_dir::{Dir, File, include_dir};

use crate::names::{META, PACK_FILE};

pub static BUNDLED: Dir = include_dir!("$CARGO_MANIFEST_DIR/bundled");
pub static TEMPLATE: Dir = include_dir!("$CARGO_MANIFEST_DIR/template");

pub fn files_in(folder: &'static Dir) -> Vec<&'static File<'static>> {
    let mut files = Vec::new();
    let mut unread = vec![folder];
    while let Some(folder) = unread.pop() {
        unread.extend(folder.dirs());
        files.extend(folder.files());
    }
    files
}

/// The content of the files that a repairer must not find in the program. That is all but the
/// pack's name and the template's description, without which its commands could not fail cleanly.
pub fn answers() -> Vec<&'static [u8]> {
    let mut answers = Vec::new();
    for (folder, kept) in [(&BUNDLED, PACK_FILE), (&TEMPLATE, META)] {
        for file in files_in(folder) {
            if file.path().as_os_str() != kept && !file.contents().is_empty() {
                answers.push(file.contents());
            }
        }
    }
    answers
}
