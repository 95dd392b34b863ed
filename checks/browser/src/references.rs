//! The short numbers by which actions name elements.

use std::collections::HashMap;

use chromiumoxide_cdp::cdp::browser_protocol::dom::BackendNodeId;

/// An element keeps its reference for as long as its page lasts, and no other element ever gets it.
#[derive(Default)]
pub(crate) struct References {
    page_number: u64,
    last: u32,
    by_element: HashMap<BackendNodeId, u32>,
}

impl References {
    pub fn of(&mut self, element: BackendNodeId) -> u32 {
        *self.by_element.entry(element).or_insert_with(|| {
            self.last += 1;
            self.last
        })
    }

    pub fn element(&self, reference: u32) -> Option<BackendNodeId> {
        let found = self.by_element.iter().find(|(_, it)| **it == reference);
        found.map(|(element, _)| *element)
    }

    /// A new page may use the same ids for other elements.
    pub fn keep_only_page(&mut self, page_number: u64) {
        if self.page_number != page_number {
            self.page_number = page_number;
            self.by_element.clear();
        }
    }
}
