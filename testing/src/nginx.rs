//! nginx in front of an endpoint, with `error_page` lines that hide its time-outs.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::paths::system_program;
use crate::process::Process;
use crate::{free_port, is_listening, until_true};

/// How long nginx waits for the endpoint. Then it answers 404, 405 or 302 in place of 504.
pub const TIMEOUT: Duration = Duration::from_secs(1);

pub struct Nginx {
    port: u16,
    _process: Process,
    folder: TempDir,
}

impl Nginx {
    pub async fn in_front_of(upstream: u16) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let port = free_port();
        let settings = include_str!("nginx.conf")
            .replace("{port}", &port.to_string())
            .replace("{upstream}", &upstream.to_string())
            .replace("{timeout}", &format!("{}ms", TIMEOUT.as_millis()));
        std::fs::write(folder.path().join("nginx.conf"), settings).unwrap();

        let mut command = Command::new(system_program("nginx"));
        command.args(["-c", "nginx.conf", "-p"]).arg(folder.path());
        let mut process = Process::spawn(&mut command, folder.path());
        until_true("nginx listens", async || {
            assert_eq!(process.exit_code(), None, "{}", process.stderr());
            is_listening(port).await
        })
        .await;
        Self {
            port,
            _process: process,
            folder,
        }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}/{path}", self.port)
    }

    /// How many error pages it has sent, by their status.
    pub fn error_pages(&self) -> BTreeMap<String, usize> {
        let log = std::fs::read_to_string(self.folder.path().join("pages.log")).unwrap();
        let mut counts = BTreeMap::new();
        for status in log.lines() {
            *counts.entry(status.to_owned()).or_default() += 1;
        }
        counts
    }
}
