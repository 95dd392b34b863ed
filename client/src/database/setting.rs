//! Which database a caller has named, and what its schema cannot say.

use std::path::Path;

use serde::{Deserialize, Serialize};
use setpiece_core::vault::Secret;
use setpiece_database::{Database, Settings, absolute_url};

use crate::error::Result;
use crate::project::Project;

/// All that it takes to work on the app's database from any folder. An embedded home stores it, encrypted.
#[derive(Clone, Serialize, Deserialize)]
pub struct AppDatabase {
    url: Secret,
    settings: Settings,
}

impl AppDatabase {
    /// The database of a flag, or else that of the project file, if either names one.
    pub fn named(flag: Option<&str>, project: &Project) -> Result<Option<Self>> {
        let url = match flag {
            Some(url) => absolute_url(url, Path::new(""))?,
            None => match project.database()? {
                Some(url) => absolute_url(&url, project.folder())?,
                None => return Ok(None),
            },
        };
        Ok(Some(Self {
            url: url.into(),
            settings: project.database_settings(),
        }))
    }

    /// Opens connections of its own.
    pub async fn connect(&self) -> Result<Database> {
        Ok(Database::connect(self.url.expose(), Path::new(""), self.settings.clone()).await?)
    }
}
