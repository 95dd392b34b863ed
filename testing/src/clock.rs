//! A wall clock that a test can step. Only the processes that are given it see it, through
//! libfaketime. Their monotonic clock is left alone, as it is when NTP steps a machine's.

use std::cell::Cell;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use serde_json::Value;
use tempfile::TempDir;

pub struct Clock {
    seconds_ahead: Cell<i64>,
    folder: TempDir,
}

impl Clock {
    /// A clock that shows the right time until it is stepped.
    pub fn start() -> Self {
        let clock = Self {
            seconds_ahead: Cell::new(0),
            folder: tempfile::tempdir().unwrap(),
        };
        // PostgreSQL may run as another user.
        std::fs::set_permissions(clock.folder.path(), PermissionsExt::from_mode(0o755)).unwrap();
        clock.step(0);
        clock
    }

    /// Moves the clock forwards, or backwards if `seconds` is negative.
    pub fn step(&self, seconds: i64) {
        self.seconds_ahead.update(|ahead| ahead + seconds);
        // The file is replaced whole, so that no process reads half of it.
        let draft = self.folder.path().join("draft");
        std::fs::write(&draft, format!("{:+}\n", self.seconds_ahead.get())).unwrap();
        std::fs::set_permissions(&draft, PermissionsExt::from_mode(0o644)).unwrap();
        std::fs::rename(draft, self.offset_file()).unwrap();
    }

    /// How far a time in the API's format lies ahead of this clock. It is negative for the past.
    pub fn seconds_until(&self, time: &Value) -> i64 {
        let time: DateTime<Utc> = time.as_str().unwrap().parse().unwrap();
        (time - Utc::now()).num_seconds() - self.seconds_ahead.get()
    }

    /// The environment for a program with several threads.
    pub(crate) fn for_threads(&self) -> Vec<(String, String)> {
        self.variables("libfaketimeMT.so.1")
    }

    /// The environment for a program that reads the time in signal handlers, as PostgreSQL does.
    /// The library's version for threads takes a lock, on which a handler could wait for ever.
    pub(crate) fn for_one_thread(&self) -> Vec<(String, String)> {
        self.variables("libfaketime.so.1")
    }

    fn variables(&self, library_name: &str) -> Vec<(String, String)> {
        let library = find_library(library_name).display().to_string();
        let offset_file = self.offset_file().display().to_string();
        vec![
            ("LD_PRELOAD".into(), library),
            ("FAKETIME_TIMESTAMP_FILE".into(), offset_file),
            // With a cache, the processes would disagree about the time for a while after a step.
            ("FAKETIME_NO_CACHE".into(), "1".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC".into(), "1".into()),
            ("NO_FAKE_STAT".into(), "1".into()),
        ]
    }

    fn offset_file(&self) -> PathBuf {
        self.folder.path().join("offset")
    }
}

fn find_library(name: &str) -> PathBuf {
    let debian = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    for folder in [debian.as_str(), "/usr/lib64", "/usr/lib", "/usr/local/lib"] {
        let path = Path::new(folder).join("faketime").join(name);
        if path.is_file() {
            return path;
        }
    }
    panic!("{name} is not installed; `scripts/setup` gets what the tests need")
}

/// Removes the shared memory that libfaketime leaves behind when its process is killed.
pub(crate) fn remove_leftovers(pid: u32) {
    _ = std::fs::remove_file(format!("/dev/shm/faketime_shm_{pid}"));
    _ = std::fs::remove_file(format!("/dev/shm/sem.faketime_sem_{pid}"));
}
