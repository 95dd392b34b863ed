//! The signals that ask a command to end, caught so that it can clean up first.

use anyhow::Result;
use setpiece_client::Interrupt;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Cause;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

use crate::exit::{self, Code};

#[derive(Clone, Copy)]
pub struct Signal {
    pub number: i32,
    /// It came from the keyboard, so the terminal has sent it to our children as well.
    pub is_typed: bool,
}

pub struct Signals {
    received: broadcast::Receiver<Signal>,
    pub first: Option<Signal>,
}

impl Signals {
    pub fn catch() -> Result<Self> {
        let mut caught = SignalsInfo::<WithOrigin>::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT])?;
        let (sender, received) = broadcast::channel(64);
        std::thread::spawn(move || {
            for origin in caught.forever() {
                _ = sender.send(Signal {
                    number: origin.signal,
                    is_typed: origin.cause == Cause::Kernel && origin.signal != SIGHUP,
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
        match self.received.recv().await {
            Ok(signal) => {
                self.first.get_or_insert(signal);
                signal
            }
            Err(_) => std::future::pending().await,
        }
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
