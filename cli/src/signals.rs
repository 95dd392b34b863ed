//! The signals that ask a command to end, caught so that it can clean up first.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use anyhow::Result;
use nix::sys::resource::{Resource, setrlimit};
use setpiece_client::Interrupt;
use setpiece_common::signals::is_ignored;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::emulate_default_handler;
use tokio::sync::broadcast::{self, error::RecvError};
use tokio_util::sync::CancellationToken;

use crate::exit::{self, Code};

/// Each kind of signal that this process has caught.
static CAUGHT: Mutex<Vec<i32>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
pub struct Signal {
    pub number: i32,
    /// It came from the keyboard, so the terminal has sent it to our children as well.
    pub is_typed: bool,
    pub received_at: Instant,
}

pub struct Signals {
    received: broadcast::Receiver<Signal>,
    pub first: Option<Signal>,
}

impl Signals {
    /// A signal that is ignored, as under `nohup`, stays ignored.
    pub fn catch() -> Result<Self> {
        let mut numbers = vec![SIGINT, SIGTERM, SIGHUP, SIGQUIT];
        numbers.retain(|number| !is_ignored(*number));
        let mut caught = SignalsInfo::<WithOrigin>::new(numbers)?;
        let (sender, received) = broadcast::channel(64);
        std::thread::spawn(move || {
            for origin in caught.forever() {
                let number = origin.signal;
                remember(number);
                _ = sender.send(Signal {
                    number,
                    is_typed: matches!(number, SIGINT | SIGQUIT) && origin.process.is_none(),
                    received_at: Instant::now(),
                });
            }
        });
        Ok(Self {
            received,
            first: None,
        })
    }

    /// Makes a copy for work that runs beside other work. It gets every signal from now on.
    pub fn fork(&self) -> Self {
        Self {
            received: self.received.resubscribe(),
            first: self.first,
        }
    }

    pub async fn next(&mut self) -> Signal {
        loop {
            match self.received.recv().await {
                Ok(signal) => {
                    self.first.get_or_insert(signal);
                    return signal;
                }
                // Some older signals were dropped, and the newer ones are still there.
                Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => std::future::pending().await,
            }
        }
    }

    /// Whether a signal has come, even one that nothing was waiting for.
    pub fn has_any_come(&mut self) -> bool {
        if let Ok(signal) = self.received.try_recv() {
            self.first.get_or_insert(signal);
        }
        self.first.is_some()
    }

    /// Runs `work`, or drops it and returns `None` if a signal comes first.
    pub async fn unless_interrupted<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        setpiece_client::unless_interrupted(self, work).await
    }

    /// Cancels `stop` at the first signal, and still waits for `work` to end.
    pub async fn cancelling<T>(
        &mut self,
        stop: &CancellationToken,
        work: impl Future<Output = T>,
    ) -> T {
        let mut work = std::pin::pin!(work);
        if self.first.is_none()
            && let Some(result) = self.unless_interrupted(&mut work).await
        {
            return result;
        }
        stop.cancel();
        work.await
    }

    /// The exit code of a command that a signal has ended.
    pub fn exit_code(&self) -> Code {
        match self.first {
            Some(signal) => exit::of_signal(signal.number),
            None => exit::FAILED,
        }
    }
}

impl Interrupt for Signals {
    async fn requested(&mut self) {
        self.next().await;
    }

    fn was_requested(&self) -> bool {
        self.first.is_some()
    }
}

fn remember(number: i32) {
    let mut caught = CAUGHT.lock().unwrap_or_else(PoisonError::into_inner);
    if !caught.contains(&number) {
        caught.push(number);
    }
}

/// If `code` stands for a signal that this process has caught, dies of that signal. A shell takes
/// any exit code to mean that the signal was dealt with, and would go on with its script.
pub fn die_if_signalled(code: Code) {
    // The first process of a container cannot die of a signal that it sends to itself.
    if std::process::id() == 1 {
        return;
    }
    let caught = CAUGHT.lock().unwrap_or_else(PoisonError::into_inner);
    for &number in caught.iter() {
        if exit::of_signal(number) == code {
            // SIGQUIT would write our memory, with its secrets, to a core file.
            _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
            _ = emulate_default_handler(number);
        }
    }
}
