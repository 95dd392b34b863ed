//! Takes connections and speaks HTTP on them, within limits that hold before any token is seen.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// A new connection has this long to send the head of its first request.
const FIRST_REQUEST_WITHIN: Duration = Duration::from_secs(15);
/// This is longer than load balancers keep an idle connection, so that it is they who close it.
const NEXT_REQUEST_WITHIN: Duration = Duration::from_mins(11);
/// The most that a request's line and headers may take.
const HEAD_BYTES: usize = 128 << 10;

/// Answers requests until `close` is cancelled, and then those that are still being handled.
pub async fn serve(mut listener: TcpListener, router: Router, close: CancellationToken) {
    let connections = TaskTracker::new();
    // axum's `accept` waits out errors such as too many open files.
    while let Some((stream, _)) = close
        .run_until_cancelled(Listener::accept(&mut listener))
        .await
    {
        connections.spawn(serve_connection(stream, router.clone(), close.clone()));
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

async fn serve_connection(stream: TcpStream, router: Router, close: CancellationToken) {
    _ = stream.set_nodelay(true);
    let has_asked = AtomicBool::new(false);
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| {
        has_asked.store(true, Relaxed);
        router.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(NEXT_REQUEST_WITHIN)
        .max_buf_size(HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection);
    let has_stayed_silent = async {
        tokio::time::sleep(FIRST_REQUEST_WITHIN).await;
        !has_asked.load(Relaxed)
    };
    tokio::select! {
        // An error here is the client's, such as a reset, and there is no one to tell it to.
        _ = &mut connection => {}
        true = has_stayed_silent => {}
        () = close.cancelled() => {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        }
    }
}
