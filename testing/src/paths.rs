//! Where the repository and the programs that the tests run are.

use std::path::{Path, PathBuf};
use std::process::Command;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("this crate is in the workspace")
}

/// The workspace's binaries are beside this one, or one folder up from a test.
///
/// `SETPIECE_TEST_BINARIES` names another folder to take them from, by its absolute path. That shows
/// whether a test fails on an earlier release.
pub fn binary(name: &str) -> PathBuf {
    if let Some(folder) = std::env::var_os("SETPIECE_TEST_BINARIES") {
        return Path::new(&folder).join(name);
    }
    let own = std::env::current_exe().expect("a process knows its file");
    for folder in own.ancestors().skip(1).take(2) {
        let path = folder.join(name);
        if path.is_file() {
            return path;
        }
    }
    panic!("{name} is not built; run `cargo build --workspace` or `scripts/test`")
}

/// Finds nginx or one of PostgreSQL's programs, which many systems keep off the path.
pub(crate) fn system_program(name: &str) -> PathBuf {
    let mut folders = Vec::new();
    if let Ok(debian_versions) = std::fs::read_dir("/usr/lib/postgresql") {
        for version in debian_versions.flatten() {
            folders.push(version.path().join("bin"));
        }
    }
    if let Some(path) = std::env::var_os("PATH") {
        folders.extend(std::env::split_paths(&path));
    }
    folders.push("/usr/sbin".into());
    for folder in folders {
        if folder.join(name).is_file() {
            return folder.join(name);
        }
    }
    match Command::new("pg_config").arg("--bindir").output() {
        Ok(output) => Path::new(String::from_utf8_lossy(&output.stdout).trim()).join(name),
        Err(_) => name.into(),
    }
}
