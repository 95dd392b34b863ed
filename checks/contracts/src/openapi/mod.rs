//! OpenAPI documents: Swagger 2.0, and OpenAPI 3.0 and 3.1.
//!
//! Code does only what rules can: list operations, and fill requests from the document's own
//! examples. Which call gives the id that another needs is for a person or their agent to work out.

mod digest;
mod document;
mod download;
mod example;
mod outline;
mod scaffold;

pub use digest::{Digest, Operation};
pub use document::Document;
pub use download::{DownloadError, download};
pub use outline::Outline;

#[cfg(test)]
mod tests;
