//! What a process is, and what it takes from the queue.

use setpiece_core::lifecycle::QueueName;

/// The kinds of process that use the queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// `setpiece serve`.
    Server,
    /// `setpiece-worker`.
    Worker,
    /// `setpiece-scheduler`.
    Scheduler,
    /// A command that runs the API and a worker in its own process, for its own jobs alone.
    Command,
    /// `setpiece sweep` with no server, which works everyone's teardowns.
    Sweep,
}

impl Role {
    /// Whether it is a command with no server, whose user has the database anyway.
    pub fn is_embedded(self) -> bool {
        matches!(self, Self::Command | Self::Sweep)
    }
}

/// Which jobs a process claims. The default is none.
#[derive(Debug, Default, Clone, Copy)]
pub struct Work {
    /// Whether it sends ups.
    pub ups: bool,
    /// Whether it sends downs.
    pub downs: bool,
    /// How many calls it has in flight at most.
    pub concurrency: usize,
}

impl Work {
    pub(crate) fn takes_from(&self, queue: QueueName) -> bool {
        match queue {
            QueueName::Downs => self.downs,
            QueueName::Ups | QueueName::Refills => self.ups,
            QueueName::Ready => false,
        }
    }
}
