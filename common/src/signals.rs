//! Which signals this process has been told to ignore.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

/// Whether this signal is ignored, as `nohup` arranges for SIGHUP. Ask before installing a handler,
/// and install none if so: it would undo the arrangement, for this process and for its children.
pub fn is_ignored(signal: i32) -> bool {
    // The system call that would tell us cannot be made without `unsafe`.
    match ignored_mask_from_proc() {
        Some(mask) => mask & (1 << (signal - 1)) != 0,
        None => does_child_survive(signal),
    }
}

fn ignored_mask_from_proc() -> Option<u128> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let (_, rest) = status.split_once("\nSigIgn:")?;
    u128::from_str_radix(rest.split_whitespace().next()?, 16).ok()
}

/// For a system with no `/proc`, such as macOS. A child inherits the signals that are ignored.
fn does_child_survive(signal: i32) -> bool {
    let status = Command::new("/bin/sh")
        .args(["-c", &format!("ulimit -c 0; kill -{signal} $$")])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
    status.is_ok_and(|status| status.signal().is_none())
}

#[cfg(test)]
mod tests {
    use nix::sys::signal::Signal;

    use super::*;

    #[test]
    fn a_signal_that_ends_a_child_is_not_ignored() {
        assert!(!does_child_survive(Signal::SIGTERM as i32));
        assert!(!is_ignored(Signal::SIGTERM as i32));
    }
}
