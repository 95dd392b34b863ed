//! Reaching into a site's SQLite file from another program, as an operator might.

use std::process::Command;

use crate::Site;
use crate::process::Process;

/// SQLite's own waiting sleeps for so long between tries that busy writers could starve it.
const TAKE_WRITE_LOCK: &str = "
import sqlite3, sys, time
db = sqlite3.connect(sys.argv[1], timeout=0.002, isolation_level=None)
while not db.in_transaction:
    try:
        db.execute('BEGIN IMMEDIATE')
    except sqlite3.OperationalError as error:
        if 'locked' not in str(error):
            raise
";

/// Holds the write lock until the returned process is dropped.
pub async fn lock(site: &Site) -> Process {
    let mut holder = with_write_lock(site, "print('holding', flush=True); time.sleep(600)", "");
    holder.until_logged("holding").await;
    holder
}

pub async fn sql(site: &Site, statement: &str) {
    let mut writer = with_write_lock(site, "db.execute(sys.argv[2]); db.commit()", statement);
    writer.output().await.exits(0);
}

fn with_write_lock(site: &Site, script: &str, argument: &str) -> Process {
    let mut python = Command::new("python3");
    python.arg("-c").arg(format!("{TAKE_WRITE_LOCK}{script}"));
    site.spawn(python.arg(site.path("home/setpiece.db")).arg(argument))
}
