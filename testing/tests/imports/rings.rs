//! Finding the files of a crate that import each other.

use std::path::Path;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

use crate::modules::Modules;

/// Returns each ring as the list of the imports in it, such as `a.rs -> b.rs (crate::b::B)`.
/// `root` is the crate's `lib.rs` or `main.rs`, and files are named from its folder.
pub fn rings(root: &Path) -> Vec<Vec<String>> {
    let modules = Modules::read(root);
    let imports = modules.imports();
    let graph: DiGraphMap<&Path, ()> = DiGraphMap::from_edges(imports.keys().copied());
    let folder = root.parent().unwrap();

    let mut rings = Vec::new();
    for files in tarjan_scc(&graph) {
        let mut ring = Vec::new();
        for ((from, to), path) in &imports {
            if files.contains(from) && files.contains(to) {
                let from = from.strip_prefix(folder).unwrap().display();
                let to = to.strip_prefix(folder).unwrap().display();
                ring.push(format!("{from} -> {to} ({path})"));
            }
        }
        if !ring.is_empty() {
            rings.push(ring);
        }
    }
    rings
}
