//! `run`: up, the command, and down whatever happens.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use setpiece_api::view::Instance;
use tokio::process::Child;

use crate::args::UpArgs;
use crate::client::{Answer, Client};
use crate::context::Context;
use crate::credentials::Handover;
use crate::exit::{self, Code};
use crate::lifecycle::{self, Order};
use crate::output;
use crate::signals::Signals;

/// After a signal, the command has this long to end before its data goes. A cancelled CI job is
/// killed about ten seconds later.
const GRACE: Duration = Duration::from_secs(1);

pub async fn run(
    context: &Context,
    up: UpArgs,
    command: Vec<OsString>,
    signals: &mut Signals,
) -> Result<Code> {
    let client = &context.client;
    let Some(order) = signals
        .unless_interrupted(Order::prepare(context, up, true))
        .await
    else {
        return Ok(signals.exit_code());
    };
    let Some(provisioned) = order?.bring_up(client, signals).await? else {
        return Ok(signals.exit_code());
    };
    provisioned.check()?;
    let code = run_command(client, &provisioned.instance, &command, signals).await;
    lifecycle::clean_up(client, provisioned.instance.value.id, signals).await;
    code
}

async fn run_command(
    client: &Client,
    instance: &Answer<Instance>,
    command: &[OsString],
    signals: &mut Signals,
) -> Result<Code> {
    let Some(handover) = signals
        .unless_interrupted(Handover::write(client, instance, None))
        .await
    else {
        return Ok(signals.exit_code());
    };
    let handover = handover?;
    let child = tokio::process::Command::new(&command[0])
        .args(&command[1..])
        .envs(handover.env.clone())
        .spawn();
    match child {
        Ok(child) => supervise(child, client, &instance.value, signals).await,
        Err(error) => {
            output::note(format_args!(
                "error: cannot run `{}`: {error}",
                command[0].display()
            ));
            // As a shell would.
            Ok(if error.kind() == ErrorKind::NotFound {
                127
            } else {
                126
            })
        }
    }
}

async fn supervise(
    mut child: Child,
    client: &Client,
    instance: &Instance,
    signals: &mut Signals,
) -> Result<Code> {
    let interrupted = tokio::sync::Notify::new();
    let mut early_teardown = std::pin::pin!(async {
        interrupted.notified().await;
        tokio::time::sleep(GRACE).await;
        // If this fails, the teardown after the command says so.
        _ = lifecycle::ask_down(client, instance.id, Duration::from_millis(1)).await;
        std::future::pending::<()>().await
    });
    loop {
        tokio::select! {
            status = child.wait() => {
                let status = status?;
                return Ok(status.signal().map_or(status.code().unwrap_or(1) as Code, exit::of_signal));
            }
            signal = signals.next() => {
                interrupted.notify_one();
                if let (Some(pid), false) = (child.id(), signal.is_typed) {
                    _ = kill(Pid::from_raw(pid as i32), Signal::try_from(signal.number).ok());
                }
            }
            () = &mut early_teardown => {}
        }
    }
}
