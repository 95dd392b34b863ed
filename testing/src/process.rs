//! A child process whose output goes to files, and that is killed when it is dropped.

use std::fs::File;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Once;

pub use nix::sys::signal::Signal;
use nix::sys::signal::{kill, killpg};
use nix::unistd::Pid;
use serde_json::Value;
use setpiece_common::signals::is_ignored;
use tokio::signal::unix::{SignalKind, signal};

use crate::{clock, until};

pub struct Process {
    child: Child,
    logs: PathBuf,
}

#[derive(Debug)]
pub struct Output {
    /// As a shell reports it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Under `nohup` or a script's `&`, the tests start with signals ignored, and their children would
/// inherit that. A child does not inherit a handler, so each of those gets one that does nothing.
fn let_children_hear_signals() {
    static DONE: Once = Once::new();
    let add_handlers = || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().build().unwrap();
        let _entered = runtime.enter();
        for kind in [
            SignalKind::hangup(),
            SignalKind::interrupt(),
            SignalKind::quit(),
        ] {
            if is_ignored(kind.as_raw_value()) {
                // The handler stays after its stream has been dropped.
                drop(signal(kind).unwrap());
            }
        }
    };
    // A runtime cannot be dropped inside another, so this one gets a thread.
    DONE.call_once(|| std::thread::spawn(add_handlers).join().unwrap());
}

impl Process {
    pub fn spawn(command: &mut Command, log_folder: &Path) -> Self {
        let_children_hear_signals();
        let logs = log_folder.join(uuid::Uuid::new_v4().to_string());
        let log = |extension| {
            File::create(logs.with_extension(extension)).expect("the log folder exists")
        };
        let child = command
            .stdin(Stdio::null())
            .stdout(log("out"))
            .stderr(log("err"))
            .process_group(0)
            .spawn();
        match child {
            Ok(child) => Self { child, logs },
            Err(error) => panic!(
                "cannot run {:?}: {error}; `scripts/setup` gets what the tests need",
                command.get_program()
            ),
        }
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.exit_code().is_none() {
            kill(self.pid(), signal).expect("a child that was not waited for can be signalled");
        }
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        let status = self.child.try_wait().expect("this is our child")?;
        match status.signal() {
            Some(signal) => Some(128 + signal),
            None => status.code(),
        }
    }

    /// How many megabytes of memory the process has now.
    pub fn megabytes(&self) -> u64 {
        let mut ps = Command::new("ps");
        ps.args(["-o", "rss=", "-p", &self.pid().to_string()]);
        let kilobytes = String::from_utf8(ps.output().unwrap().stdout).unwrap();
        kilobytes.trim().parse::<u64>().unwrap() >> 10
    }

    pub fn stdout(&self) -> String {
        self.log("out")
    }

    pub fn stderr(&self) -> String {
        self.log("err")
    }

    fn log(&self, extension: &str) -> String {
        let bytes = std::fs::read(self.logs.with_extension(extension)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub async fn until_logged(&mut self, text: &str) {
        crate::until_true(&format!("a process logs `{text}`"), async || {
            let has_ended = self.exit_code().is_some();
            let is_logged = self.stderr().contains(text) || self.stdout().contains(text);
            assert!(
                is_logged || !has_ended,
                "the process ended without logging `{text}`:\n{}",
                self.stderr()
            );
            is_logged
        })
        .await;
    }

    pub async fn output(&mut self) -> Output {
        let code = until("a process ends", async || self.exit_code()).await;
        Output {
            code,
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }

    pub async fn end_with(&mut self, signal: Signal) -> Output {
        self.signal(signal);
        self.output().await
    }

    /// Kills the process and those that it has started, which share its process group.
    pub fn kill_group(&mut self) {
        if self.exit_code().is_none() {
            _ = killpg(self.pid(), Signal::SIGKILL);
            _ = self.child.wait();
        }
    }

    pub(crate) fn end_now(&mut self, signal: Signal) {
        self.signal(signal);
        _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill_group();
        clock::remove_leftovers(self.child.id());
        if std::thread::panicking() {
            let log = self.stderr();
            let lines: Vec<&str> = log.lines().collect();
            let last_lines = lines[lines.len().saturating_sub(12)..].join("\n");
            eprintln!("--- the end of a process's log:\n{last_lines}");
        }
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text) || self.stdout.contains(text),
            "no `{text}` in {self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        setpiece_common::json::lenient(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }
}
