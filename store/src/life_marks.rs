//! Shows that an embedded command is alive, without a write to the database.
//!
//! All that share a SQLite file run on one machine, so a command can hold a locked file for its
//! lease and for each instance that it uses. The system keeps a lock while the process is paused,
//! and drops it when the process dies. With PostgreSQL there are no marks, and heartbeats decide.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use uuid::Uuid;

use crate::settings::DatabaseUrl;

/// A younger file may be one that its maker is just about to lock.
const KEPT_FOR: Duration = Duration::from_secs(5);

/// The marks of the commands that share this database.
pub struct LifeMarks {
    folder: Option<PathBuf>,
    held: Mutex<HashMap<Uuid, File>>,
}

impl LifeMarks {
    pub(crate) fn new(database: &DatabaseUrl) -> Self {
        let mut folder = None;
        if let DatabaseUrl::Sqlite(file) = database {
            // Two commands may reach the same database through different links.
            let file = file.canonicalize().unwrap_or_else(|_| file.clone());
            folder = Some(file.with_added_extension("alive"));
        }
        Self {
            folder,
            held: Mutex::default(),
        }
    }

    fn path_of(&self, id: Uuid) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(id.to_string()))
    }

    fn held(&self) -> MutexGuard<'_, HashMap<Uuid, File>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether this database's embedded commands are judged by marks, and not by heartbeats.
    pub fn are_used(&self) -> bool {
        self.folder.is_some()
    }

    /// Marks a lease or an instance as in use for as long as this process lives.
    pub fn mark_alive(&self, id: Uuid) -> setpiece_core::Result<()> {
        let Some(folder) = &self.folder else {
            return Ok(());
        };
        let mut held = self.held();
        if held.contains_key(&id) {
            return Ok(());
        }
        let lock = || -> io::Result<File> {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)?;
            let file = File::create(folder.join(id.to_string()))?;
            file.lock()?;
            Ok(file)
        };
        let cannot_lock =
            setpiece_core::Error::io(format!("cannot lock a file in {}", folder.display()));
        held.insert(id, lock().map_err(cannot_lock)?);
        Ok(())
    }

    /// Whether this process has marked it.
    pub fn has_marked(&self, id: Uuid) -> bool {
        self.held().contains_key(&id)
    }

    /// Takes back this process's mark, if it has made one.
    pub fn unmark(&self, id: Uuid) {
        let file = self.held().remove(&id);
        if let (Some(_), Some(path)) = (file, self.path_of(id)) {
            // A file that stays is not locked any more, and a sweep removes it.
            _ = fs::remove_file(path);
        }
    }

    /// Takes back all of this process's marks.
    pub fn unmark_all(&self) {
        let ids: Vec<Uuid> = self.held().keys().copied().collect();
        for id in ids {
            self.unmark(id);
        }
    }

    /// Whether a living process has marked it.
    pub fn is_marked_alive(&self, id: Uuid) -> bool {
        let Some(path) = self.path_of(id) else {
            return false;
        };
        match File::open(path) {
            Ok(file) => matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)),
            // Any other error, such as too many open files, does not show that the process is dead.
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }

    /// Removes the files that killed commands have left.
    pub(crate) fn prune(&self) {
        let Some(Ok(entries)) = self.folder.as_ref().map(fs::read_dir) else {
            return;
        };
        for entry in entries.flatten() {
            let made_at = entry.metadata().and_then(|facts| facts.modified());
            let is_old = made_at.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR));
            if let Ok(id) = entry.file_name().to_string_lossy().parse()
                && is_old
                && !self.is_marked_alive(id)
            {
                _ = fs::remove_file(entry.path());
            }
        }
    }
}
