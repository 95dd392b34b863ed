//! Copying a SQLite database while it is in use.

use std::path::Path;
use std::time::Duration;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection, SqliteConnection};

use crate::error::Result;

/// Writes the database as it is at one moment into `copy`, which is an empty file. Writers are not
/// held up, and nothing is migrated, so the copy also serves to go back to an older release.
pub async fn copy_sqlite(database: &Path, copy: &Path) -> Result<()> {
    let mut source = connect(database).await?;
    // With its whole path, a name cannot be taken for a `file:` URI.
    let whole_path = copy
        .canonicalize()
        .map_err(setpiece_core::Error::io("cannot find the copy"))?;
    sqlx::query("VACUUM INTO CAST(? AS text)")
        .bind(whole_path.as_os_str().as_encoded_bytes())
        .execute(&mut source)
        .await?;
    source.close().await?;

    // The processes that are running belong to the original, and must not count as the copy's.
    let mut copied = connect(&whole_path).await?;
    sqlx::query("DELETE FROM process")
        .execute(&mut copied)
        .await?;
    Ok(copied.close().await?)
}

async fn connect(file: &Path) -> sqlx::Result<SqliteConnection> {
    SqliteConnectOptions::new()
        .filename(file)
        .busy_timeout(Duration::from_secs(30))
        .disable_statement_logging()
        .connect()
        .await
}
