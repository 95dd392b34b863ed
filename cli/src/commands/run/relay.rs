//! Passing a signal on, so that each of the command's processes gets it once.
//!
//! The command stays in our process group, so that the terminal, job control and a SIGKILL to the
//! group treat it as they would without us. A signal to that group has thus reached it already.

use std::time::{Duration, Instant};

use nix::sys::signal::{self, kill};
use nix::unistd::{Pid, getpgid, getpgrp};
use setpiece_checks::process_tree::descendants;

use super::witness::Witness;
use crate::signals::Signal;

/// `timeout` signals its child and then its whole group. This is the time for the second to follow.
const SETTLING_TIME: Duration = Duration::from_millis(50);

pub struct Relay {
    command: Pid,
    witness: Witness,
    /// The signal that was last passed on, and when.
    last: Option<(i32, Instant)>,
}

impl Relay {
    pub fn start(command: Pid) -> Self {
        Self {
            command,
            witness: Witness::start(),
            last: None,
        }
    }

    pub async fn pass_on(&mut self, signal: Signal) {
        // The system merges a signal with one of its kind that is still pending, and so do we.
        if let Some((number, passed_on_at)) = self.last
            && number == signal.number
            && signal.received_at < passed_on_at
        {
            return;
        }
        if !signal.is_typed {
            tokio::time::sleep(SETTLING_TIME).await;
        }
        let has_reached_group = self.witness.was_signalled().await || signal.is_typed;

        // `npx` and `sh -c` pass nothing on, so each process has to be signalled by itself.
        let mut tree = vec![self.command];
        tree.extend(descendants(self.command));
        let command_group = getpgid(Some(self.command));
        for pid in tree {
            let group = getpgid(Some(pid));
            let has_it_already = has_reached_group && group == Ok(getpgrp());
            // What a command has put in the background is not meant to hear the keyboard.
            let is_spared = signal.is_typed && group != command_group;
            if !has_it_already && !is_spared {
                // This fails if the process has ended, or belongs to another user.
                _ = kill(pid, signal::Signal::try_from(signal.number).ok());
            }
        }
        self.last = Some((signal.number, Instant::now()));
    }

    pub async fn stop(self) {
        self.witness.stop().await;
    }
}
