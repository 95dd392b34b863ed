//! The OpenAPI document that an argument names.

use std::path::Path;

use anyhow::{Context, Result};
use setpiece_checks::input::read_source;
use setpiece_checks::source::Source;
use setpiece_contracts::openapi::{Document, download};

/// `spec` is a file or a URL.
pub async fn read_document(spec: &str) -> Result<Document> {
    let source = match spec.parse::<url::Url>() {
        Ok(url) if matches!(url.scheme(), "http" | "https") => {
            let shown = setpiece_core::endpoint::shown(&url);
            let body = download(url)
                .await
                .with_context(|| format!("cannot download {shown}"))?;
            Source::decode(&shown, &body)?
        }
        _ => read_source(Path::new(spec))?,
    };
    Ok(Document::parse(&source)?)
}
