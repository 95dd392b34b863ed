//! What each of the long-running programs does at its start and its end.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use crate::queue::Queue;
use crate::settings::{Settings, variable};
use crate::store::Store;
use crate::{Error, Result};

/// A database that starts together with us is up by then.
const STARTUP_PATIENCE: Duration = Duration::from_secs(15);

/// Logs go to standard error. `level` applies unless `SETPIECE_LOG` is set.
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

/// On a small machine one thread is quicker, since the database needs a core too.
pub fn runtime(may_use_threads: bool) -> Runtime {
    let threads = if may_use_threads {
        std::thread::available_parallelism().map_or(1, |cores| cores.get() / 2)
    } else {
        1
    };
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

/// Each call in flight and each waiting caller is a socket, and the usual soft limit is 1,024.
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
    let runtime = runtime(true);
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
    let started = Instant::now();
    loop {
        match Store::open(settings).await {
            Err(error) if error.is_passing() && started.elapsed() < STARTUP_PATIENCE => {
                tracing::warn!("{error}")
            }
            result => return result,
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn stop_on_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [
        SignalKind::terminate(),
        SignalKind::interrupt(),
        SignalKind::hangup(),
    ] {
        let (mut signals, stop) = (
            signal(kind).map_err(Error::io("cannot handle signals"))?,
            stop.clone(),
        );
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
    failed.map_or(Ok(()), |()| {
        Err(Error::Corrupt(
            "the queue has failed; see the log above".into(),
        ))
    })
}
