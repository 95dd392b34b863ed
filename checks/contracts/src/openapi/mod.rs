//! OpenAPI documents: Swagger 2.0, and OpenAPI 3.0 to 3.2.
//!
//! Code does only what rules can: list operations, fill requests from the document's own examples,
//! and compare answers with it. Which call gives the id that another needs is for a person or their
//! agent to work out.

mod conformance;
mod details;
mod digest;
mod discriminator;
mod document;
mod download;
mod example;
mod fault;
mod load;
mod operation;
mod outline;
mod pattern;
mod references;
mod routes;
mod scaffold;
mod schema;
mod style;

pub use conformance::{Conformance, Coverage};
pub use digest::{Digest, Level, NoSuchPage};
pub use document::Document;
pub use download::{DownloadError, download};
pub use load::{Origin, load};
pub use operation::Filter;
pub use outline::Outline;

#[cfg(test)]
mod tests;
