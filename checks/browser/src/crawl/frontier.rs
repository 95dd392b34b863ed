//! The addresses that a crawl has yet to visit.

use std::collections::{HashSet, VecDeque};

use url::Url;

/// Gives addresses in the order in which they were found. Those that differ from a known one only in
/// their query come last, since a list's filters would otherwise use up the crawl.
#[derive(Default)]
pub(super) struct Frontier {
    new_paths: VecDeque<Url>,
    variants: VecDeque<Url>,
    known: HashSet<Url>,
    known_paths: HashSet<Url>,
}

/// A fragment is a place on the same page, unless it is a route such as `#/orders`.
pub(super) fn page_address(mut url: Url) -> Url {
    if !url.fragment().is_some_and(|it| it.starts_with(['/', '!'])) {
        url.set_fragment(None);
    }
    url
}

impl Frontier {
    pub fn add(&mut self, url: Url) {
        if !self.known.insert(url.clone()) {
            return;
        }
        let mut path = url.clone();
        path.set_query(None);
        if self.known_paths.insert(path) {
            self.new_paths.push_back(url);
        } else {
            self.variants.push_back(url);
        }
    }

    /// Makes sure that the address is not given out from now on.
    pub fn exclude(&mut self, url: &Url) {
        self.known.insert(url.clone());
        self.new_paths.retain(|queued| queued != url);
        self.variants.retain(|queued| queued != url);
    }

    pub fn next(&mut self) -> Option<Url> {
        self.new_paths
            .pop_front()
            .or_else(|| self.variants.pop_front())
    }

    pub fn len(&self) -> usize {
        self.new_paths.len() + self.variants.len()
    }
}
