//! How a request to stop, such as Ctrl-C, reaches work that is under way.

/// A source of requests to stop. There can be several: the first ends the work, and a later one
/// ends the wait for its clean-up.
pub trait Interrupt {
    /// Waits for the next request to stop. No request is lost if the future is dropped.
    fn requested(&mut self) -> impl Future<Output = ()>;

    /// Whether a request to stop has been received so far.
    fn was_requested(&self) -> bool;
}

/// Runs `work` and returns its result, or drops it and returns `None` at the next request to stop.
pub async fn unless_interrupted<T>(
    interrupt: &mut impl Interrupt,
    work: impl Future<Output = T>,
) -> Option<T> {
    tokio::select! {
        biased;
        () = interrupt.requested() => None,
        result = work => Some(result),
    }
}
