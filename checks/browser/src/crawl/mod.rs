//! Listing the pages of an app, with a selector for each of their links, forms, fields and buttons.

mod elements;
mod frontier;
mod listing;
mod walk;

pub use listing::{Details, Element, Listing, Page, Skipped};
pub use walk::{Crawl, CrawlError};
