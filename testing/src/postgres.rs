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

/// Debian keeps the server's programs off the path.
fn program(name: &str) -> PathBuf {
    let on_path = std::env::var_os("PATH")
        .map(|path| std::env::split_paths(&path).collect::<Vec<_>>())
        .unwrap_or_default();
    let debians = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|version| version.path().join("bin"));
    let configured =
        std::iter::once_with(|| Command::new("pg_config").arg("--bindir").output().ok()).flatten();
    let mut folders = debians
        .chain(on_path)
        .chain(["/usr/sbin".into()])
        .chain(configured.map(|output| String::from_utf8_lossy(&output.stdout).trim().into()));
    folders
        .find_map(|folder: PathBuf| Some(folder.join(name)).filter(|path| path.is_file()))
        .unwrap_or_else(|| name.into())
}

/// Neither PostgreSQL nor PgBouncer runs as root.
fn unprivileged() -> Option<User> {
    Uid::effective().is_root().then(|| {
        User::from_name("nobody")
            .ok()
            .flatten()
            .expect("there is a user `nobody`")
    })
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
        postgres
            .spawn(
                "initdb",
                &[
                    "-D",
                    "data",
                    "-U",
                    "setpiece",
                    "-A",
                    "trust",
                    "-E",
                    "UTF8",
                    "--no-locale",
                    "--no-sync",
                ],
            )
            .output()
            .await
            .exits(0);
        postgres.restart().await;
        postgres
    }

    fn spawn(&self, name: &str, args: &[&str]) -> Process {
        let mut command = Command::new(program(name));
        if let Some(user) = unprivileged() {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        Process::spawn(
            command
                .args(args)
                .env("LC_ALL", "C")
                .current_dir(self.folder()),
            self.folder(),
        )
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
        self.server = Some(self.spawn("postgres", &args));
        self.server
            .as_mut()
            .unwrap()
            .until_logged("ready to accept connections")
            .await;
    }

    /// Stops it with no checkpoint, so that it has to recover from its log.
    pub fn crash(&mut self) {
        self.server
            .take()
            .iter_mut()
            .for_each(|server| server.end_now(Signal::SIGQUIT));
    }

    pub async fn sql(&self, statement: &str) -> String {
        self.spawn(
            "psql",
            &[
                "-XAt",
                "-v",
                "ON_ERROR_STOP=1",
                "-c",
                statement,
                &url(self.port),
            ],
        )
        .output()
        .await
        .exits(0)
        .stdout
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
