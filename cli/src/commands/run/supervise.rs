//! Waiting for the command to end.

use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Result;
use nix::unistd::Pid;
use setpiece_client::{Client, request_teardown};
use setpiece_core::InstanceId;
use tokio::process::Child;
use tokio::sync::Notify;

use super::relay::Relay;
use crate::exit::{self, Code};
use crate::output;
use crate::signals::Signals;

/// After a signal, the command has this long to end before its data goes. A cancelled CI job is
/// killed about ten seconds later.
const GRACE: Duration = Duration::from_secs(1);

/// Waits for the child and passes signals on to it. Once the run has been cancelled, the teardown
/// does not wait for a child that is slow to end.
pub async fn supervise(
    mut child: Child,
    client: &Client,
    own_instance: Option<InstanceId>,
    signals: &mut Signals,
) -> Result<Code> {
    let pid = child.id().expect("the child has not been waited for");
    let mut relay = Relay::start(Pid::from_raw(pid as i32));
    let cancelled = Notify::new();
    let mut early_teardown = pin!(async {
        cancelled.notified().await;
        let Some(id) = own_instance else {
            return std::future::pending().await;
        };
        tokio::time::sleep(GRACE).await;
        output::note(format_args!(
            "Cancelled: tearing down instance {id}, although the command is still running."
        ));
        // If this fails, the teardown after the command says so.
        _ = request_teardown(client, id, Duration::from_millis(1)).await;
        std::future::pending::<()>().await
    });

    let status = loop {
        tokio::select! {
            biased;
            signal = signals.next() => {
                // To a REPL or a debugger, a typed Ctrl-C only means "stop this line".
                if !signal.is_typed {
                    cancelled.notify_one();
                }
                relay.pass_on(signal).await;
            }
            status = child.wait() => break status?,
            () = &mut early_teardown => {}
        }
    };
    relay.stop().await;
    Ok(exit_code(status))
}

fn exit_code(status: ExitStatus) -> Code {
    if let Some(signal) = status.signal() {
        return exit::of_signal(signal);
    }
    match status.code() {
        Some(code) => code as Code,
        None => exit::FAILED,
    }
}
