//! A MariaDB server of a test's own.

use std::path::Path;
use std::process::Command;

use nix::unistd::Uid;
use tempfile::TempDir;

use crate::free_port;
use crate::paths::system_program;
use crate::process::Process;

pub struct MariaDb {
    pub port: u16,
    _server: Process,
    folder: TempDir,
}

/// One of MariaDB's programs, with settings that make it quick to start and keep it in this folder.
fn command(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(system_program(program));
    command
        .arg("--no-defaults")
        .arg(format!("--datadir={}", folder.join("data").display()))
        .arg(format!("--tmpdir={}", folder.display()))
        .args([
            "--skip-name-resolve",
            "--innodb-log-file-size=16M",
            "--innodb-flush-log-at-trx-commit=0",
            "--debug-no-sync",
        ]);
    if Uid::effective().is_root() {
        command.arg("--user=root");
    }
    command
}

impl MariaDb {
    /// The user `root` has no password.
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut install = command("mariadb-install-db", folder.path());
        install.args(["--skip-test-db", "--auth-root-authentication-method=normal"]);
        Process::spawn(&mut install, folder.path())
            .output()
            .await
            .exits(0);

        let port = free_port();
        let mut command = command("mariadbd", folder.path());
        command
            .arg(format!(
                "--socket={}",
                folder.path().join("socket").display()
            ))
            .arg(format!("--port={port}"))
            .args(["--bind-address=127.0.0.1", "--character-set-server=utf8mb4"]);
        let mut server = Process::spawn(&mut command, folder.path());
        server.until_logged("ready for connections").await;
        Self {
            port,
            _server: server,
            folder,
        }
    }

    pub fn url(&self, database: &str) -> String {
        format!("mysql://root@127.0.0.1:{}/{database}", self.port)
    }

    /// Runs statements with the `mariadb` client, and gives what it prints.
    pub async fn sql(&self, statements: &str) -> String {
        let mut client = Command::new("mariadb");
        client
            .args([
                "--no-defaults",
                "--user=root",
                "--batch",
                "--skip-column-names",
                "--host=127.0.0.1",
            ])
            .arg(format!("--port={}", self.port))
            .args(["--execute", statements]);
        let mut client = Process::spawn(&mut client, self.folder.path());
        client.output().await.exits(0).stdout
    }
}
