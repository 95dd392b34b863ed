//! The caller's side of the pipe.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use setpiece_common::json;

use super::message::{Held, Message};

/// Makes the command that starts a watcher process. That process must pass its standard input to
/// [`Leftovers::wait_for`](crate::Leftovers::wait_for), and then remove the leftovers.
pub type WatcherCommand = fn() -> io::Result<Command>;

/// Runs one watcher process for as long as there is any [`Watch`].
pub struct Watcher {
    command: WatcherCommand,
    running: Mutex<Weak<Process>>,
}

impl Watcher {
    pub fn new(command: WatcherCommand) -> Self {
        Self {
            command,
            running: Mutex::default(),
        }
    }

    pub fn watch(&self) -> io::Result<Watch> {
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        let process = match running.upgrade() {
            Some(process) => process,
            None => Arc::new(Process::start((self.command)()?)?),
        };
        *running = Arc::downgrade(&process);
        Ok(Watch {
            process: Some(process),
            held: Vec::new(),
        })
    }
}

/// Things that are removed if this process dies before this is dropped. The default has no watcher.
#[derive(Default)]
pub struct Watch {
    process: Option<Arc<Process>>,
    held: Vec<Held>,
}

impl Watch {
    pub fn hold(&mut self, item: Held) {
        if let Some(process) = &self.process {
            process.send(&Message::Hold(item.clone()));
            self.held.push(item);
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let Some(process) = self.process.take() else {
            return;
        };
        // A panic skips the caller's own clean-up, so the watcher is left running to do it.
        if std::thread::panicking() {
            std::mem::forget(process);
            return;
        }
        for item in self.held.drain(..) {
            process.send(&Message::LetGo(item));
        }
    }
}

struct Process(Mutex<Child>);

impl Process {
    fn start(mut command: Command) -> io::Result<Self> {
        // In a group of its own, it is not killed together with ours. It gets none of our output
        // streams, because a CI runner waits until those are closed.
        let child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self(Mutex::new(child)))
    }

    fn send(&self, message: &Message) {
        let line = json::text(message) + "\n";
        let mut child = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pipe) = &mut child.stdin {
            // If someone has killed the watcher, the instance still expires when this process dies.
            _ = pipe.write_all(line.as_bytes());
        }
    }
}

impl Drop for Process {
    /// Nothing is held any more. The watcher is waited for, since many containers reap no orphans.
    fn drop(&mut self) {
        let child = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        _ = child.kill();
        _ = child.wait();
    }
}
