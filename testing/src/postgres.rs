//! A PostgreSQL cluster of a test's own, so that the test may crash it.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::unistd::{Uid, User};
use tempfile::TempDir;

use crate::clock::Clock;
use crate::paths::system_program;
use crate::process::{Process, Signal};
use crate::{free_port, is_listening, until_true};

pub struct Postgres {
    pub port: u16,
    server: Option<Process>,
    pooler: Option<Process>,
    server_env: Vec<(String, String)>,
    folder: TempDir,
}

pub fn url(port: u16) -> String {
    format!("postgres://setpiece@127.0.0.1:{port}/postgres")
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
    fn in_empty_folder() -> Self {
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
        Self {
            port: free_port(),
            server: None,
            pooler: None,
            server_env: Vec::new(),
            folder,
        }
    }

    pub async fn start() -> Self {
        let mut postgres = Self::in_empty_folder();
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

    /// A read-only copy of the server at this port, which goes on following it through that port.
    pub async fn standby_of(port: u16) -> Self {
        let mut standby = Self::in_empty_folder();
        let args = [
            "--pgdata=data",
            "--write-recovery-conf",
            "--checkpoint=fast",
            "--no-sync",
            "--dbname",
            &url(port),
        ];
        let mut backup = standby.spawn("pg_basebackup", &args);
        backup.output().await.exits(0);
        standby.start_server("ready to accept read-only").await;
        standby
    }

    /// Makes a standby the primary.
    pub async fn promote(&self) {
        assert_eq!(self.sql("SELECT pg_promote()").await.trim(), "t");
    }

    /// Restarts it with this clock in place of the machine's.
    pub async fn use_clock(&mut self, clock: &Clock) {
        self.server_env = clock.for_one_thread();
        self.crash();
        self.restart().await;
    }

    fn spawn(&self, name: &str, args: &[&str]) -> Process {
        Process::spawn(&mut self.command(name, args), self.folder())
    }

    fn command(&self, name: &str, args: &[&str]) -> Command {
        let mut command = Command::new(system_program(name));
        if let Some(user) = unprivileged() {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
            .args(args)
            .env("LC_ALL", "C")
            .current_dir(self.folder());
        command
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub async fn restart(&mut self) {
        self.start_server("ready to accept connections").await;
    }

    async fn start_server(&mut self, logged_when_ready: &str) {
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
        let mut command = self.command("postgres", &args);
        command.envs(self.server_env.clone());
        let server = Process::spawn(&mut command, self.folder());
        let server = self.server.insert(server);
        server.until_logged(logged_when_ready).await;
    }

    /// Stops it with no checkpoint, so that it has to recover from its log.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.end_now(Signal::SIGQUIT);
        }
    }

    /// What the server has logged since it last started.
    pub fn log(&self) -> String {
        self.server.as_ref().expect("it is running").stderr()
    }

    pub async fn sql(&self, statement: &str) -> String {
        let url = url(self.port);
        let args = ["-XAt", "-v", "ON_ERROR_STOP=1", "-c", statement, &url];
        self.spawn("psql", &args).output().await.exits(0).stdout
    }

    /// Holds a table lock, such as `instance IN SHARE MODE`, until the returned process is dropped.
    pub async fn lock(&self, what: &str) -> Process {
        let script = format!("BEGIN; LOCK {what}");
        let mut psql = self.command("psql", &["-X", "-v", "ON_ERROR_STOP=1", &url(self.port)]);
        psql.args(["-c", &script, "-c", r"\! echo holding; sleep 600"]);
        let mut holder = Process::spawn(&mut psql, self.folder());
        holder.until_logged("holding").await;
        holder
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
