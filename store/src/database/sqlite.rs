//! Opening a SQLite file.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, SqlitePool};

use crate::error::{Result, bad_setting};

pub struct SqlitePools {
    pub readers: SqlitePool,
    /// One connection, since SQLite lets only one write at a time.
    pub writer: SqlitePool,
}

pub async fn open(file: &Path) -> Result<SqlitePools> {
    let database = file.to_owned();
    let turn = tokio::task::spawn_blocking(move || take_turn(&database)).await;
    let turn = turn.map_err(io::Error::from).flatten();
    let _turn = turn.map_err(setpiece_core::Error::io(format!(
        "cannot open {}",
        file.display()
    )))?;

    let options = SqliteConnectOptions::new()
        .filename(file)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        // Without it, macOS acknowledges a flush before the disk has the data.
        .pragma("fullfsync", "ON")
        .pragma("wal_autocheckpoint", "4000")
        .busy_timeout(Duration::from_millis(2_500))
        .row_buffer_size(1_024)
        .disable_statement_logging();
    let writer = pool(1).connect_with(options.clone()).await;
    let writer =
        writer.map_err(|error| bad_setting(format!("cannot open {}: {error}", file.display())))?;
    Ok(SqlitePools {
        readers: pool(4).connect_lazy_with(options),
        writer,
    })
}

fn pool(size: u32) -> SqlitePoolOptions {
    SqlitePoolOptions::new()
        .max_connections(size)
        .acquire_timeout(Duration::from_secs(10))
        .test_before_acquire(false)
}

/// SQLite does not wait its turn to switch a new file to WAL, so commands that start together do.
fn take_turn(database: &Path) -> io::Result<File> {
    let lock = create_private(&database.with_added_extension("lock"))?;
    lock.lock()?;
    // Closing a handle on a database that this process has open would drop SQLite's locks.
    if !database.exists() {
        create_private(database)?;
    }
    Ok(lock)
}

fn create_private(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
}
