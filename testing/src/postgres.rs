//! A PostgreSQL cluster of a test's own, so that the test may crash it.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::{Uid, User};
use tempfile::TempDir;

use crate::process::{Process, Signal};
use crate::{free_port, is_listening, until_true};

pub struct Postgres {
    pub port: u16,
    server: Option<Process>,
    pooler: Option<Process>,
    folder: TempDir,
}

pub fn url(port: u16) -> String {
    format!("postgres://setpiece@127.0.0.1:{port}/postgres")
}

/// Finds one of PostgreSQL's programs, which many systems keep off the path.
fn program(name: &str) -> PathBuf {
    let mut folders = Vec::new();
    if let Ok(debian_versions) = std::fs::read_dir("/usr/lib/postgresql") {
        for version in debian_versions.flatten() {
            folders.push(version.path().join("bin"));
        }
    }
    if let Some(path) = std::env::var_os("PATH") {
        folders.extend(std::env::split_paths(&path));
    }
    folders.push("/usr/sbin".into());
    for folder in folders {
        if folder.join(name).is_file() {
            return folder.join(name);
        }
    }
    match Command::new("pg_config").arg("--bindir").output() {
        Ok(output) => Path::new(String::from_utf8_lossy(&output.stdout).trim()).join(name),
        Err(_) => name.into(),
    }
}

/// The user to run as in place of root, which neither PostgreSQL nor PgBouncer accepts.
fn unprivileged() -> Option<User> {
    if !Uid::effective().is_root() {
        return None;
    }
    let user = User::from_name("nobody").ok().flatten();
    Some(user.expect("there is a user `nobody`"))
}

impl Postgres {
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        if let Some(user) = unprivileged() {
            std::os::unix::fs::chown(
                folder.path(),
                Some(user.uid.as_raw()),
                Some(user.gid.as_raw()),
            )
            .unwrap();
            std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o755)).unwrap();
        }
        let mut postgres = Self {
            port: free_port(),
            server: None,
            pooler: None,
            folder,
        };
        let args = [
            "--pgdata=data",
            "--username=setpiece",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        ];
        postgres.spawn("initdb", &args).output().await.exits(0);
        postgres.restart().await;
        postgres
    }

    fn spawn(&self, name: &str, args: &[&str]) -> Process {
        let mut command = Command::new(program(name));
        if let Some(user) = unprivileged() {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
            .args(args)
            .env("LC_ALL", "C")
            .current_dir(self.folder());
        Process::spawn(&mut command, self.folder())
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub async fn restart(&mut self) {
        let port = self.port.to_string();
        let args = [
            "-D",
            "data",
            "-p",
            &port,
            "--listen_addresses=127.0.0.1",
            "--unix_socket_directories=",
            "--max_connections=200",
        ];
        let server = self.spawn("postgres", &args);
        let server = self.server.insert(server);
        server.until_logged("ready to accept connections").await;
    }

    /// Stops it with no checkpoint, so that it has to recover from its log.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.end_now(Signal::SIGQUIT);
        }
    }

    pub async fn sql(&self, statement: &str) -> String {
        let url = url(self.port);
        let args = ["-XAt", "-v", "ON_ERROR_STOP=1", "-c", statement, &url];
        self.spawn("psql", &args).output().await.exits(0).stdout
    }

    /// The schema and the rows, as plain SQL that any supported version can load.
    pub async fn dump(&self) -> String {
        let url = url(self.port);
        let args = ["--no-owner", "--no-privileges", "--column-inserts", &url];
        let dump = self.spawn("pg_dump", &args).output().await.exits(0).stdout;

        // Comments name the machine's versions, and the other two are unknown to older versions.
        let unwanted = ["--", "\\", "SET transaction_timeout"];
        let mut kept = String::new();
        for line in dump.lines() {
            if !line.is_empty() && !unwanted.iter().any(|start| line.starts_with(start)) {
                kept.push_str(line);
                kept.push('\n');
            }
        }
        kept
    }

    pub async fn restore(&self, dump: &str) {
        std::fs::write(self.folder().join("dump.sql"), dump).unwrap();
        let url = url(self.port);
        let args = ["-X1", "-v", "ON_ERROR_STOP=1", "-f", "dump.sql", &url];
        self.spawn("psql", &args).output().await.exits(0);
    }

    /// Starts PgBouncer in transaction mode in front of it, and returns its port.
    pub async fn pool(&mut self) -> u16 {
        let port = free_port();
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={} user=setpiece\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 4\n",
            self.port
        );
        std::fs::write(self.folder().join("pgbouncer.ini"), settings).unwrap();
        self.pooler = Some(self.spawn("pgbouncer", &["pgbouncer.ini"]));
        until_true("PgBouncer listens", async || is_listening(port).await).await;
        port
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}
