//! Where the repository and its built binaries are.

use std::path::{Path, PathBuf};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("this crate is in the workspace")
}

/// The workspace's binaries are beside this one, or one folder up from a test.
pub fn binary(name: &str) -> PathBuf {
    let own = std::env::current_exe().expect("a process knows its file");
    for folder in own.ancestors().skip(1).take(2) {
        let path = folder.join(name);
        if path.is_file() {
            return path;
        }
    }
    panic!("{name} is not built; run `cargo build --workspace` or `scripts/test`")
}
