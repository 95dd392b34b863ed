//! Real processes, databases and endpoints for the tests, all on loopback and all thrown away.
//!
//! They judge Setpiece as its users do: by its commands, its API, and what reaches the endpoint.

pub mod api;
pub mod chaos;
pub mod endpoint;
pub mod model;
pub mod postgres;
pub mod process;
pub mod proxy;
pub mod shop;
pub mod site;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub use api::Api;
pub use endpoint::{Act, Endpoint};
pub use site::{Engine, Site};

/// Far above what anything here takes, so that only a hang fails a test.
pub const PATIENCE: Duration = Duration::from_secs(90);

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("this crate is in the workspace")
}

/// The workspace's binaries are beside this one, or one folder up from a test.
pub fn binary(name: &str) -> PathBuf {
    let own = std::env::current_exe().expect("a process knows its file");
    let found = own
        .ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    found.unwrap_or_else(|| {
        panic!("{name} is not built; run `cargo build --workspace` or `scripts/test`")
    })
}

/// Polls until `probe` gives something.
pub async fn until<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(
            started.elapsed() < PATIENCE,
            "timed out waiting until {what}"
        );
        tokio::time::sleep(
            (started.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(200)),
        )
        .await;
    }
}

pub async fn until_true(what: &str, mut probe: impl AsyncFnMut() -> bool) {
    until(what, async || probe().await.then_some(())).await;
}

/// Below the ephemeral range, so that no outgoing connection takes it while its server restarts.
pub fn free_port() -> u16 {
    static TAKEN: Mutex<Vec<u16>> = Mutex::new(Vec::new());
    let mut taken = lock(&TAKEN);
    let is_free = |port: &u16| {
        !taken.contains(port) && std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()
    };
    let port = std::iter::repeat_with(|| rand::random_range(10_000..30_000))
        .find(is_free)
        .expect("the search never ends");
    taken.push(port);
    port
}

/// Serves it for as long as the test runs, and gives its URL.
pub async fn serve(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

pub async fn is_listening(port: u16) -> bool {
    tokio::net::TcpStream::connect(("127.0.0.1", port))
        .await
        .is_ok()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs each of these `async fn(Engine)` once on SQLite and once on PostgreSQL.
#[macro_export]
macro_rules! on_both_databases {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test]
            async fn sqlite() {
                super::$name($crate::Engine::Sqlite).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$name($crate::Engine::Postgres).await;
            }
        }
    )*};
}
