//! Reading the other files that a document refers to.
//!
//! The document may be a stranger's, and what it refers to is shown and sent. So it may lead only to
//! files in its own project, or, if it was downloaded, to its own origin.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use setpiece_checks::error::describe;
use setpiece_checks::input::{ReadError, read_source};
use setpiece_checks::source::{Invalid, Source};
use setpiece_checks::value::Json;
use url::Url;

use super::document::Document;
use super::download::{DownloadError, download};

const MOST_FILES: usize = 10_000;
const MOST_BYTES: usize = 256 << 20;

/// Where a document came from.
pub enum Origin<'a> {
    /// It may refer to files under its own folder, or under `repository` if it is in there.
    File {
        path: &'a Path,
        repository: &'a Path,
    },
    Url(&'a Url),
}

#[derive(Debug, thiserror::Error)]
enum NotRead {
    #[error("it is on another host")]
    OtherOrigin,
    #[error("it is outside the repository and the document's folder")]
    Outside,
    #[error("a document may have up to {MOST_FILES} files, and {} MiB in all", MOST_BYTES >> 20)]
    OverLimit,
    #[error("it cannot be read")]
    Missing(#[source] std::io::Error),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Download(#[from] DownloadError),
}

struct Loader {
    root: Url,
    /// The folder that local files have to be in.
    boundary: PathBuf,
    /// By the names that references have for them.
    wanted: BTreeMap<String, Url>,
    bytes_read: usize,
}

/// A file that cannot be read is no error, since the operations that do not need it are still of use.
pub async fn load(source: &Source, origin: Origin<'_>) -> Result<Document, Invalid> {
    let mut document = Document::parse(source)?;
    let Some(mut loader) = Loader::new(origin) else {
        return Ok(document);
    };
    let root = loader.root.clone();
    loader.rename_references(&mut document.root, &root);
    while let Some((name, url)) = loader.wanted.pop_first() {
        if document.files.contains_key(&name) {
            continue;
        }
        let mut file = if document.files.len() < MOST_FILES && loader.bytes_read < MOST_BYTES {
            loader.read(&url).await
        } else {
            Err(NotRead::OverLimit)
        };
        if let Ok(file) = &mut file {
            loader.rename_references(file, &url);
        }
        document
            .files
            .insert(name, file.map_err(|error| describe(&error)));
    }
    Ok(document)
}

impl Loader {
    /// Gives `None` for a document that is in no folder, such as one from a pipe.
    fn new(origin: Origin) -> Option<Self> {
        let (root, boundary) = match origin {
            Origin::Url(url) => (url.clone(), PathBuf::new()),
            Origin::File { path, repository } => {
                let path = path.canonicalize().ok()?;
                let boundary = match repository.canonicalize() {
                    Ok(repository) if path.starts_with(&repository) => repository,
                    _ => path.parent()?.to_owned(),
                };
                (Url::from_file_path(path).ok()?, boundary)
            }
        };
        Some(Self {
            root,
            boundary,
            wanted: BTreeMap::new(),
            bytes_read: 0,
        })
    }

    /// Rewrites each reference in a file as it would be written in the root, and notes the files that they name.
    fn rename_references(&mut self, value: &mut Json, file: &Url) {
        match value {
            Json::Array(items) => {
                for item in items {
                    self.rename_references(item, file);
                }
            }
            Json::Object(fields) => {
                for (name, field) in fields {
                    match field {
                        Json::String(reference) if name == "$ref" => self.rename(reference, file),
                        _ => self.rename_references(field, file),
                    }
                }
            }
            _ => {}
        }
    }

    fn rename(&mut self, reference: &mut String, file: &Url) {
        let (path, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        if path.is_empty() && *file == self.root {
            return;
        }
        let Ok(url) = file.join(path) else {
            return;
        };
        if url == self.root {
            *reference = format!("#{fragment}");
            return;
        }
        let folder = self.root.join(".").ok();
        let relative = folder.and_then(|folder| folder.make_relative(&url));
        let name = relative
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| url.to_string());
        *reference = match fragment {
            "" => name.clone(),
            _ => format!("{name}#{fragment}"),
        };
        self.wanted.insert(name, url);
    }

    async fn read(&mut self, url: &Url) -> Result<Json, NotRead> {
        let source = if self.root.scheme() == "file" && url.scheme() == "file" {
            let path = url.to_file_path().map_err(|()| NotRead::OtherOrigin)?;
            let path = path.canonicalize().map_err(NotRead::Missing)?;
            if !path.starts_with(&self.boundary) || !path.is_file() {
                return Err(NotRead::Outside);
            }
            read_source(&path)?
        } else if url.origin() == self.root.origin() {
            let (_, body) = download(url.clone(), Some(&self.root.origin())).await?;
            Source::decode(url.path(), &body)?
        } else {
            return Err(NotRead::OtherOrigin);
        };
        self.bytes_read += source.text.len();
        Ok(source.document()?)
    }
}
