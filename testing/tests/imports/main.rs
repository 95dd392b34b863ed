//! The files of a crate must not import each other in a ring, so that each can be understood from
//! those below it.
//!
//! A file imports another if it uses something that the other defines. A `mod` line and a
//! re-export are not imports, and code for tests does not count.

mod mentions;
mod modules;
mod rings;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use rings::rings;

/// The rings of a crate that has these files.
fn rings_of(files: &[(&str, &str)]) -> Vec<Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    for (name, code) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, code).unwrap();
    }
    rings(&folder.path().join("lib.rs"))
}

#[test]
fn a_ring_is_found_through_re_exports_aliases_and_macro_calls() {
    let found = rings_of(&[
        (
            "lib.rs",
            "mod a; mod b; mod outside; pub use a::A as First;",
        ),
        ("a.rs", "use crate::b::run; pub struct A;"),
        ("b/mod.rs", "mod run; mod d; pub use run::run;"),
        ("b/run.rs", "use super::d; pub fn run() { d::help() }"),
        (
            "b/d.rs",
            r#"pub fn help() { print!("{}", crate::First::NAME) }"#,
        ),
        ("outside.rs", "use crate::a::A;"),
    ]);
    let ring = [
        "a.rs -> b/run.rs (crate::b::run)",
        "b/d.rs -> a.rs (crate::First::NAME)",
        "b/run.rs -> b/d.rs (d::help)",
    ];
    assert_eq!(found, [ring]);
}

#[test]
fn a_parent_that_uses_a_child_which_uses_its_types_is_a_ring() {
    let found = rings_of(&[
        (
            "lib.rs",
            "mod child; pub use child::work; struct Shared; fn start() { work() }",
        ),
        (
            "child.rs",
            "use super::*; pub fn work() -> Shared { Shared }",
        ),
    ]);
    let ring = ["child.rs -> lib.rs (Shared)", "lib.rs -> child.rs (work)"];
    assert_eq!(found, [ring]);
}

#[test]
fn mod_lines_re_exports_variables_and_tests_make_no_ring() {
    let root = "
        mod child;
        pub use child::Child;
        pub struct Shared;
        fn count(child: u8) -> u8 { child }
        #[cfg(test)]
        mod tests { use crate::child::Child; }
    ";
    let child = "use crate::Shared; pub(super) struct Child(Shared);";
    let found = rings_of(&[("lib.rs", root), ("child.rs", child)]);
    assert!(found.is_empty(), "{found:#?}");
}

/// The root file of each library and binary in the workspace.
fn crate_roots() -> Vec<PathBuf> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .current_dir(setpiece_testing::repository())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();

    let mut roots = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        for target in package["targets"].as_array().unwrap() {
            if target["kind"][0] == "lib" || target["kind"][0] == "bin" {
                roots.push(target["src_path"].as_str().unwrap().into());
            }
        }
    }
    assert!(!roots.is_empty(), "no crate was found in {metadata}");
    roots
}

#[test]
fn no_crate_has_a_ring_of_imports() {
    let mut report = String::new();
    for root in crate_roots() {
        for ring in rings(&root) {
            let imports = ring.join("\n  ");
            report += &format!("\nA ring in {}:\n  {imports}\n", root.display());
        }
    }
    assert!(report.is_empty(), "{report}");
}
