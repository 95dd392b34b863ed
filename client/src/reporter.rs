//! How progress and warnings reach whoever uses this crate.

/// Marks a wait that is going on. The wait is over when this is dropped.
pub type Waiting = Box<dyn Send>;

/// Receives what a person should be told while work is under way. A command line prints it.
pub trait Reporter: Send + Sync {
    /// Something is happening that the person may not expect. `message` is a whole sentence.
    fn note(&self, message: &str);

    /// Something went wrong, and the work goes on.
    fn warn(&self, message: &str);

    /// A wait begins, such as "Tearing down". It lasts until the returned value is dropped.
    fn start_waiting(&self, activity: &str) -> Waiting;
}
