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
    let found = own
        .ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    found.unwrap_or_else(|| {
        panic!("{name} is not built; run `cargo build --workspace` or `scripts/test`")
    })
}
