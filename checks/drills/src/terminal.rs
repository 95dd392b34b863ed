//! A terminal for a player's shell.
//!
//! The shell never gets the user's own, into which it could type commands for after the drill.

use std::fs::File;
use std::io::{self, stdin};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::termios::{self, OptionalActions, Termios};
use tokio::signal::unix::{SignalKind, signal};

/// While it exists, each key that the user presses goes to the shell as it is.
pub struct Terminal {
    /// What the shell prints is read from here.
    pub outer: File,
    users_settings: Termios,
}

impl Terminal {
    /// Also gives the shell's end. Standard input must be a terminal.
    pub fn open() -> io::Result<(Self, OwnedFd)> {
        let pair = nix::pty::openpty(None, None)?;
        fcntl_setfd(&pair.master, FdFlags::CLOEXEC)?;
        fcntl_setfd(&pair.slave, FdFlags::CLOEXEC)?;
        let terminal = Self {
            outer: pair.master.into(),
            users_settings: termios::tcgetattr(stdin())?,
        };
        termios::tcsetattr(&pair.slave, OptionalActions::Now, &terminal.users_settings)?;
        terminal.copy_size()?;

        let mut raw = terminal.users_settings.clone();
        raw.make_raw();
        termios::tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        let mut keys = terminal.outer.try_clone()?;
        std::thread::spawn(move || io::copy(&mut stdin(), &mut keys));
        Ok((terminal, pair.slave))
    }

    fn copy_size(&self) -> io::Result<()> {
        let size = termios::tcgetwinsize(stdin())?;
        Ok(termios::tcsetwinsize(&self.outer, size)?)
    }

    /// Keeps it as large as the user's window. Never returns.
    pub async fn follow_size<Never>(&self) -> Never {
        if let Ok(mut changes) = signal(SignalKind::window_change()) {
            while changes.recv().await.is_some() {
                _ = self.copy_size();
            }
        }
        std::future::pending().await
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = termios::tcsetattr(stdin(), OptionalActions::Now, &self.users_settings);
    }
}

/// `drill shell`: takes standard input as the controlling terminal, so that Ctrl-C and job control
/// work, and then becomes the shell. It returns only if that fails.
pub fn become_shell(shell: &Path) -> io::Error {
    // In the sandbox it leads a session already.
    _ = rustix::process::setsid();
    if let Err(error) = rustix::process::ioctl_tiocsctty(stdin()) {
        return error.into();
    }
    std::process::Command::new(shell).exec()
}
