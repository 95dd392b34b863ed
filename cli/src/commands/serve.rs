//! `serve`: the API, a worker and the scheduler behind one port.

use std::net::SocketAddr;
use std::time::Duration;

use setpiece_core::{Error, Result};
use setpiece_queue::{Role, Work, process};
use setpiece_scheduler::{DEFAULT_SCHEDULE, parse_schedule};
use setpiece_store::Store;
use setpiece_worker::Workers;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;

use crate::args::ServeArgs;

/// For the last answers to go out, once the workers have drained.
const LAST_ANSWERS: Duration = Duration::from_secs(5);

pub async fn serve(args: ServeArgs, store: Store, stop: CancellationToken) -> Result<()> {
    let listener =
        listen(args.listen).map_err(Error::io(format!("cannot listen on {}", args.listen)))?;
    let address = listener
        .local_addr()
        .map_err(Error::io("cannot read the port"))?;
    let work = if args.no_worker {
        Work::default()
    } else {
        Work {
            ups: true,
            downs: true,
            concurrency: args.concurrency as usize,
        }
    };
    let mut workers = Workers::start(store, Role::Server, work).await?;
    let queue = workers.queue.clone();
    if !args.no_scheduler {
        let schedule = parse_schedule(DEFAULT_SCHEDULE).map_err(Error::Setting)?;
        setpiece_scheduler::start(&queue, schedule, &stop).await?;
    }
    let router = setpiece_api::router(queue.clone(), stop.clone());
    let close_port = CancellationToken::new();
    let api = tokio::spawn(setpiece_api::serve(listener, router, close_port.clone()));
    tracing::info!(
        database = queue.store.describe(),
        "listening on http://{address}"
    );
    if queue
        .store
        .tokens()
        .await
        .is_ok_and(|tokens| tokens.is_empty())
    {
        tracing::info!("there is no token yet; make one with `setpiece token create --role admin`");
    }

    let result = process::until_stopped(&queue, &stop).await;
    // The port stays open meanwhile, since runs have to fetch the results of these calls.
    workers.drain().await;
    close_port.cancel();
    queue.release_callers();
    _ = tokio::time::timeout(LAST_ANSWERS, api).await;
    workers.stop().await;
    result
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    // All of a large CI fleet's jobs may start in the same second.
    socket.listen(16_384)
}
