//! Keeps work on large documents off the event loop, which also has to renew the process's lease.

use tokio::sync::Semaphore;

/// Work on fewer bytes than this takes less time than handing it to another thread.
const SMALL_BYTES: usize = 32 << 10;

/// A parsed document takes many times its size in memory, so only one is worked on at a time.
static TURN: Semaphore = Semaphore::const_new(1);

/// Does `work`, which reads about this many bytes. It runs on another thread if they are many.
pub async fn offload<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if bytes < SMALL_BYTES {
        return work();
    }
    let turn = TURN.acquire().await;
    // The thread holds the turn, since it goes on even if the caller gives up.
    let working = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    match working.await {
        Ok(result) => result,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}
