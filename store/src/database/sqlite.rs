//! Opening a SQLite file.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use sea_orm::DbErr;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, SqlitePool};

use crate::error::{Result, bad_setting, is_busy};

const BUSY_PATIENCE: Duration = Duration::from_mins(1);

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

/// Tries again while others hold the lock. SQLite's own wait is short, so that the queue notices an
/// outage, and it is not fair: among many commands, one may lose several times in a row.
pub async fn when_free<T, F>(attempt: impl Fn() -> F) -> Result<T, DbErr>
where
    F: Future<Output = Result<T, DbErr>>,
{
    let started = Instant::now();
    loop {
        match attempt().await {
            Err(error) if is_busy(&error) && started.elapsed() < BUSY_PATIENCE => {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            result => return result,
        }
    }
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
