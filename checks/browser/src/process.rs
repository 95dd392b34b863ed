//! Finding the browser, and running it so that it cannot outlive this process.

use std::fs::File;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use setpiece_checks::files;
use tempfile::TempDir;

use crate::access::DEAD_PROXY;
use crate::error::BrowserError;

const PROGRAMS: [&str; 7] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
];

const FLAGS: [&str; 21] = [
    "--headless",
    // A debugging port would let any user of the machine drive the browser and read its logins.
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--mute-audio",
    "--disable-gpu",
    "--disable-extensions",
    // The browser is to make no request that a page has not asked for.
    "--disable-auto-reload",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    // These two kinds of traffic would not go through the proxy that keeps a page to its origin.
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    // Tabs that run side by side must all run at full speed.
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
    // A page that is kept for the Back button would keep its connections open.
    "--disable-back-forward-cache",
    // A container's shared memory is usually too small.
    "--disable-dev-shm-usage",
    // A desktop would otherwise ask for its keyring's password.
    "--password-store=basic",
    "--use-mock-keychain",
    "--disable-breakpad",
];

const LOG: &str = "browser.log";

/// The browser ends when this is dropped, or when this process dies.
pub(crate) struct Process {
    supervisor: Child,
    /// The supervisor waits for this to close.
    lifeline: UnixStream,
    profile: TempDir,
}

pub(crate) fn find_program() -> Result<PathBuf, BrowserError> {
    if let Some(given) = std::env::var_os("SETPIECE_BROWSER")
        && !given.is_empty()
    {
        return which::which(&given).map_err(|_| BrowserError::NotAProgram(given.into()));
    }
    let found = PROGRAMS.iter().find_map(|name| which::which(name).ok());
    found.ok_or(BrowserError::NotFound)
}

impl Process {
    /// Also gives our end of the DevTools socket.
    pub fn start(program: &Path) -> std::io::Result<(Self, UnixStream)> {
        let profile = tempfile::tempdir()?;
        let (devtools, browsers_end) = UnixStream::pair()?;
        let (lifeline, supervisors_end) = UnixStream::pair()?;

        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", include_str!("../scripts/supervise.sh"), "setpiece"])
            .args([profile.path(), program])
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .arg(format!("--proxy-server={DEAD_PROXY}"))
            .arg(format!("--host-resolver-rules=MAP {DEAD_PROXY} ~NOTFOUND"));
        // Chromium's sandbox cannot run as root.
        if nix::unistd::geteuid().is_root() {
            command.arg("--no-sandbox");
        }
        let supervisor = command
            // Temporary files and crash dumps are then removed with the profile.
            .env("TMPDIR", profile.path())
            .env("BREAKPAD_DUMP_LOCATION", profile.path())
            .stdin(OwnedFd::from(browsers_end))
            .stdout(OwnedFd::from(supervisors_end))
            .stderr(File::create(profile.path().join(LOG))?)
            // A signal to our own group must leave the supervisor alive to clean up.
            .process_group(0)
            .spawn()?;
        let process = Self {
            supervisor,
            lifeline,
            profile,
        };
        Ok((process, devtools))
    }

    pub fn end_of_log(&self) -> String {
        files::tail(&self.profile.path().join(LOG), 5)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.lifeline.shutdown(Shutdown::Both);
        _ = self.supervisor.wait();
    }
}
