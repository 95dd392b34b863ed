//! The folder that holds the embedded database and its generated key.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::error::{Error, Result};
use crate::settings;
use crate::vault::{MasterKey, Secret, Vault};

/// Setpiece's folder on this machine.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// `SETPIECE_HOME`, or else a folder among the user's data. It is made if it is missing.
    pub fn from_env() -> Result<Self> {
        let platforms = || {
            etcetera::base_strategy::choose_native_strategy()
                .ok()
                .map(|folders| folders.data_dir().join("setpiece"))
        };
        let folder = settings::variable("SETPIECE_HOME")
            .map(PathBuf::from)
            .or_else(platforms);
        let folder = folder.ok_or_else(|| {
            Error::Setting("this user has no data folder; set SETPIECE_HOME".into())
        })?;
        Self::at(folder)
    }

    /// The home in this folder. It is made if it is missing.
    pub fn at(folder: PathBuf) -> Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .map_err(Error::io(format!(
                "cannot make the home {}",
                folder.display()
            )))?;
        Ok(Self(folder))
    }

    /// Where drill packs are kept.
    pub fn packs(&self) -> PathBuf {
        self.0.join("packs")
    }

    /// The SQLite file that is used unless another database is named.
    pub fn database(&self) -> PathBuf {
        self.0.join("setpiece.db")
    }

    /// One key a line, the current one first.
    fn key_file(&self) -> PathBuf {
        self.0.join("master.key")
    }

    /// Reads the keys, making the first one for a `database` that does not exist yet.
    pub fn vault(&self, database: &Path) -> Result<Vault> {
        let file = self.key_file();
        // In this order, because another command may be making both right now, the key first.
        let has_database = database.metadata().is_ok_and(|database| database.len() > 0);
        if !file.exists() {
            if has_database {
                return Err(Error::Setting(format!(
                    "{} is encrypted, and its key is not in {}; set SETPIECE_MASTER_KEY",
                    database.display(),
                    file.display()
                )));
            }
            self.write_keys(&[MasterKey::generate()], IfPresent::Keep)?;
        }
        let wrong = |rule| Error::Setting(format!("the key in {} {rule}", file.display()));
        let mut keys = Vec::new();
        for key in self.read_keys()? {
            keys.push(MasterKey::parse(key.expose()).map_err(wrong)?);
        }
        if keys.is_empty() {
            return Err(wrong("is missing".into()));
        }
        let current = keys.remove(0);
        Ok(Vault::new(current, keys))
    }

    /// Holds other rotations off until the file is dropped. Two at once could each remove the key
    /// that the other has just put to use.
    pub fn lock_keys(&self) -> Result<File> {
        let lock = File::create(self.0.join("master.key.lock"))
            .and_then(|file| file.lock().map(|()| file));
        lock.map_err(Error::io(format!(
            "cannot lock the key in {}",
            self.0.display()
        )))
    }

    /// The keys in the key file, the current one first.
    pub fn read_keys(&self) -> Result<Vec<Secret>> {
        let file = self.key_file();
        let text = fs::read_to_string(&file)
            .map_err(Error::io(format!("cannot read {}", file.display())))?;
        Ok(text
            .trim_start_matches('\u{feff}')
            .split_whitespace()
            .map(Secret::from)
            .collect())
    }

    /// Replaces the keys in the key file. The first is the current one.
    pub fn replace_keys(&self, keys: &[Secret]) -> Result<()> {
        self.write_keys(keys, IfPresent::Replace)
    }

    /// The file appears whole, flushed and owner-only, or not at all.
    fn write_keys(&self, keys: &[Secret], if_present: IfPresent) -> Result<()> {
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            for key in keys {
                writeln!(file, "{}", key.expose())?;
            }
            file.as_file().sync_all()?;
            let persisted = match if_present {
                IfPresent::Replace => file.persist(self.key_file()),
                IfPresent::Keep => file.persist_noclobber(self.key_file()),
            };
            if let Err(failed) = persisted
                && failed.error.kind() != std::io::ErrorKind::AlreadyExists
            {
                return Err(failed.error);
            }
            File::open(&self.0)?.sync_all()
        };
        write().map_err(Error::io(format!(
            "cannot write {}",
            self.key_file().display()
        )))
    }
}

enum IfPresent {
    Replace,
    Keep,
}
