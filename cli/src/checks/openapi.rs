//! The OpenAPI document that an argument names.

use std::path::Path;

use anyhow::{Context, Result};
use setpiece_checks::input::read_source;
use setpiece_checks::source::Source;
use setpiece_client::repository_root;
use setpiece_contracts::openapi::{Document, Origin, download, load};

/// `spec` is a file or a URL. The files that it refers to are read too.
pub async fn read_document(spec: &str) -> Result<Document> {
    match spec.parse::<url::Url>() {
        Ok(url) if matches!(url.scheme(), "http" | "https") => {
            let shown = setpiece_core::endpoint::shown(&url);
            let (url, body) = download(url, None)
                .await
                .with_context(|| format!("cannot download {shown}"))?;
            Ok(load(&Source::decode(&shown, &body)?, Origin::Url(&url)).await?)
        }
        _ => {
            let path = Path::new(spec);
            let repository = &repository_root()?;
            Ok(load(&read_source(path)?, Origin::File { path, repository }).await?)
        }
    }
}
