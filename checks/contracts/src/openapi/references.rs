//! Finding all that some part of a document refers to.

use std::collections::{BTreeSet, VecDeque};

use indexmap::IndexMap;
use setpiece_checks::value::Json;

use super::document::Document;

const MOST_WARNINGS: usize = 20;

impl Document {
    /// Each reference that these values lead to, the nearest first, with its target if it has one.
    pub(super) fn references<'a>(
        &'a self,
        start: Vec<&'a Json>,
    ) -> IndexMap<&'a str, Option<&'a Json>> {
        let mut targets = IndexMap::new();
        let mut unvisited = VecDeque::from(start);
        while let Some(value) = unvisited.pop_front() {
            unvisited.extend(value.items());
            unvisited.extend(value.entries().map(|(_, inner)| inner));
            if let Some(reference) = value["$ref"].as_str()
                && !targets.contains_key(reference)
            {
                let target = self.target(reference);
                targets.insert(reference, target);
                unvisited.extend(target);
            }
        }
        targets
    }

    /// What is in the document, but missing from its operations.
    pub fn warnings(&self) -> Vec<String> {
        let mut distinct = BTreeSet::new();
        for (reference, target) in self.references(vec![&self.root["paths"]]) {
            let file = reference.split('#').next().unwrap_or_default();
            if let Some(Err(reason)) = self.files.get(file) {
                distinct.insert(format!("references to {file} are not followed: {reason}"));
            } else if target.is_none() {
                distinct.insert(format!("the reference {reference} leads nowhere"));
            }
        }
        let more = distinct.len().saturating_sub(MOST_WARNINGS);
        let mut warnings: Vec<_> = distinct.into_iter().take(MOST_WARNINGS).collect();
        if more > 0 {
            warnings.push(format!("{more} more references are not followed"));
        }
        let webhooks = self.root["webhooks"].entries().count();
        if webhooks > 0 {
            warnings.push(format!(
                "webhooks ({webhooks}) are calls that the API makes, so they are not operations"
            ));
        }
        warnings
    }
}
