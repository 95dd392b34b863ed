//! A new story for its author to fill in.

use std::path::PathBuf;

use setpiece_checks::files::{WriteError, write_whole};
use setpiece_checks::scope::{Place, Scope};

use crate::library::{Library, LibraryError};
use crate::storage::make_folder;
use crate::store::Store;
use crate::story::is_kebab_case;

const TEMPLATE: &str = include_str!("../draft.yaml");

#[derive(Debug, thiserror::Error)]
pub enum DraftError {
    #[error("give DOMAIN/ID, each as lower-case words joined by hyphens: orders/pay-an-order")]
    MalformedName,
    #[error("{file} has that id already")]
    IdTaken { file: String },
    #[error(transparent)]
    Library(#[from] LibraryError),
    #[error(transparent)]
    Write(#[from] WriteError),
}

pub struct Draft {
    pub id: String,
    pub path: PathBuf,
}

/// Writes a draft into the catalog. `name` is `domain/id`.
pub fn write(store: &Store, name: &str, intent: &str) -> Result<Draft, DraftError> {
    let (domain, id) = name.split_once('/').ok_or(DraftError::MalformedName)?;
    if !is_kebab_case(domain) || !is_kebab_case(id) {
        return Err(DraftError::MalformedName);
    }
    if let Some(story) = Library::open(store, &[])?.catalog.find(id) {
        return Err(DraftError::IdTaken {
            file: story.file.clone(),
        });
    }
    let path = store.catalog().join(format!("{domain}/{id}.scenario.yaml"));
    if path.exists() {
        return Err(DraftError::IdTaken {
            file: path.display().to_string(),
        });
    }

    let mut values = Scope::default();
    values.set("id", id);
    values.set("domain", domain);
    values.set("intent", intent);
    // JSON's strings are YAML's too.
    let text = values
        .fill(TEMPLATE, Place::Json)
        .expect("the template has only these tokens");
    make_folder(store)?;
    write_whole(&path, text)?;
    Ok(Draft {
        id: id.into(),
        path,
    })
}
