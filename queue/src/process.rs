//! What each of the long-running programs does at its start and its end.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use setpiece_core::settings::variable;
use setpiece_core::{Error, Result};
use setpiece_store::{Settings, Store};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use crate::handle::Queue;

/// A database that starts together with us is up after this many tries, a second apart.
const STARTUP_TRIES: usize = 15;

/// Sends logs to standard error. `level` applies unless `SETPIECE_LOG` is set.
pub fn init_logging(level: &str) {
    let wanted = variable("SETPIECE_LOG").unwrap_or_else(|| level.into());
    // A bare level is for our own crates. At `debug`, the libraries would log URLs and statements.
    let filter = if wanted.contains('=') {
        wanted
    } else {
        format!("error,setpiece={wanted}")
    };
    let logs = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(filter))
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    match variable("SETPIECE_LOG_FORMAT") {
        Some(format) if format.eq_ignore_ascii_case("json") => {
            logs.json().flatten_event(true).init()
        }
        _ => logs.with_ansi(std::io::stderr().is_terminal()).init(),
    }
}

/// The event loop of a command, which is quickest to start with one thread.
pub fn command_runtime() -> Runtime {
    runtime(1)
}

fn runtime(threads: usize) -> Runtime {
    let runtime = if threads > 1 {
        Builder::new_multi_thread()
            .worker_threads(threads)
            .enable_all()
            .build()
    } else {
        Builder::new_current_thread().enable_all().build()
    };
    runtime.expect("the system lets a process start its event loop")
}

/// Raises the limit on open files. Each call in flight and each waiting caller is a socket, and the
/// usual soft limit is 1,024.
pub fn allow_many_sockets() {
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        // macOS reports no hard limit, and refuses to set none.
        _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard)
            .or_else(|_| setrlimit(Resource::RLIMIT_NOFILE, 10_240, hard));
    }
}

/// The `main` of a long-running program. Its token is cancelled on SIGTERM, SIGINT or SIGHUP.
pub fn run<F: Future<Output = Result<()>>>(
    program: impl FnOnce(Store, CancellationToken) -> F,
) -> ExitCode {
    init_logging("info");
    allow_many_sockets();
    // Half of the cores are left to the database, which often shares the machine.
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get());
    let runtime = runtime(cores / 2);
    let result = runtime.block_on(async {
        let store = open_patiently(&Settings::from_env()?).await?;
        program(store, stop_on_signal()?).await
    });
    runtime.shutdown_background();
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    tracing::error!("{error}");
    ExitCode::from(if matches!(error, Error::Setting(_)) {
        2
    } else {
        1
    })
}

async fn open_patiently(settings: &Settings) -> Result<Store> {
    let pauses = ConstantBuilder::new()
        .with_delay(Duration::from_secs(1))
        .with_max_times(STARTUP_TRIES);
    let open = || async { Store::open(settings).await.map_err(Error::from) };
    open.retry(pauses)
        .when(Error::is_transient)
        .notify(|error, _| tracing::warn!("{error}"))
        .await
}

fn stop_on_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [
        SignalKind::terminate(),
        SignalKind::interrupt(),
        SignalKind::hangup(),
    ] {
        // A handler would undo what `nohup` has arranged.
        if setpiece_common::signals::is_ignored(kind.as_raw_value()) {
            continue;
        }
        let mut signals = signal(kind).map_err(Error::io("cannot handle signals"))?;
        let stop = stop.clone();
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                tracing::info!("stopping, once the calls in flight have ended");
                stop.cancel();
            }
        });
    }
    Ok(stop)
}

/// Waits for a signal. A queue that has failed ends the process too, so that it is started afresh.
pub async fn until_stopped(queue: &Queue, stop: &CancellationToken) -> Result<()> {
    let failed = stop.run_until_cancelled(queue.failed()).await;
    stop.cancel();
    match failed {
        Some(()) => Err(Error::Corrupt(
            "the queue has failed; see the log above".into(),
        )),
        None => Ok(()),
    }
}
