//! Running cases at the same time. `cargo test` runs only as many tests at once as there are cores,
//! which wastes minutes on cases that do little but wait.

use std::thread::{self, JoinHandle};

/// Runs each of these calls of an `async fn` on a thread of its own, and fails if any of them does.
#[macro_export]
macro_rules! side_by_side {
    ($($case:expr),* $(,)?) => {
        $crate::side_by_side::finish(vec![
            $($crate::side_by_side::start(stringify!($case), async || $case.await)),*
        ])
    };
}

/// The thread gets the case's name, so that a panic says which case has failed.
pub fn start(name: &str, case: impl AsyncFnOnce() + Send + 'static) -> JoinHandle<()> {
    let run = move || {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().build().unwrap().block_on(case());
    };
    thread::Builder::new().name(name.into()).spawn(run).unwrap()
}

/// Waits for every case, also after one has failed.
#[track_caller]
pub fn finish(cases: Vec<JoinHandle<()>>) {
    let mut failed = Vec::new();
    for case in cases {
        let name = case.thread().name().unwrap_or_default().to_owned();
        if case.join().is_err() {
            failed.push(name);
        }
    }
    assert!(failed.is_empty(), "these cases failed: {failed:#?}");
}
