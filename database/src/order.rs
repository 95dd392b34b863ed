//! Puts rows in an order in which each comes after those that it refers to.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

/// One row's reference to another, by their numbers.
pub struct Dependency {
    pub child: usize,
    pub parent: usize,
    /// Whether the reference can be null for a while.
    pub is_optional: bool,
}

/// Rows whose parents are all in earlier levels.
#[derive(Default)]
pub struct Level {
    pub rows: Vec<usize>,
    /// Groups of rows that require each other, and so must be written together.
    pub cycles: Vec<Vec<usize>>,
}

pub struct Order {
    /// The parents come first.
    pub levels: Vec<Level>,
    /// The numbers of the optional dependencies that were left out, to open a cycle.
    pub broken: Vec<usize>,
}

pub fn parents_first(row_count: usize, dependencies: &[Dependency]) -> Order {
    let all: Vec<&Dependency> = dependencies.iter().collect();
    let mut group_of = vec![0; row_count];
    for (number, group) in groups(row_count, &all).iter().enumerate() {
        for &row in group {
            group_of[row] = number;
        }
    }

    let mut broken = Vec::new();
    let mut kept = Vec::new();
    let mut parents = vec![Vec::new(); row_count];
    for (number, dependency) in dependencies.iter().enumerate() {
        if dependency.is_optional && group_of[dependency.child] == group_of[dependency.parent] {
            broken.push(number);
        } else {
            parents[dependency.child].push(dependency.parent);
            kept.push(dependency);
        }
    }

    let mut levels: Vec<Level> = Vec::new();
    let mut level_of: Vec<Option<usize>> = vec![None; row_count];
    for group in groups(row_count, &kept) {
        let mut level = 0;
        let mut is_cycle = false;
        for &parent in group.iter().flat_map(|&row| &parents[row]) {
            match level_of[parent] {
                Some(above) => level = level.max(above + 1),
                None => is_cycle = true,
            }
        }
        for &row in &group {
            level_of[row] = Some(level);
        }
        if levels.len() <= level {
            levels.resize_with(level + 1, Level::default);
        }
        if is_cycle {
            levels[level].cycles.push(group);
        } else {
            levels[level].rows.extend(group);
        }
    }
    for level in &mut levels {
        level.rows.sort_unstable();
    }
    Order { levels, broken }
}

/// The strongly connected components, each after those that it depends on.
fn groups(row_count: usize, dependencies: &[&Dependency]) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<(), ()>::new();
    for _ in 0..row_count {
        graph.add_node(());
    }
    for dependency in dependencies {
        let child = NodeIndex::new(dependency.child);
        graph.add_edge(child, NodeIndex::new(dependency.parent), ());
    }
    let mut groups = Vec::new();
    for component in kosaraju_scc(&graph) {
        groups.push(component.into_iter().map(NodeIndex::index).collect());
    }
    groups
}
