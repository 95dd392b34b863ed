//! The order in which the SDKs make a payload's records.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The records' numbers in that order: always the first one whose references have all been made.
/// `references` has, for each record, the numbers of those that it refers to. A record on a cycle,
/// or behind one, is left out.
pub fn creation_order(references: &[Vec<usize>]) -> Vec<usize> {
    let mut referrers = vec![Vec::new(); references.len()];
    let mut waiting_for = Vec::new();
    let mut ready = BinaryHeap::new();
    for (number, targets) in references.iter().enumerate() {
        for target in targets {
            referrers[*target].push(number);
        }
        waiting_for.push(targets.len());
        if targets.is_empty() {
            ready.push(Reverse(number));
        }
    }
    let mut order = Vec::new();
    while let Some(Reverse(number)) = ready.pop() {
        order.push(number);
        for &referrer in &referrers[number] {
            waiting_for[referrer] -= 1;
            if waiting_for[referrer] == 0 {
                ready.push(Reverse(referrer));
            }
        }
    }
    order
}
