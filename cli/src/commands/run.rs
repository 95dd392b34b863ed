//! `run`: up, the command, and down whatever happens.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use setpiece_client::{
    Answer, Client, InstanceFiles, Lifetime, acquire, release, request_teardown,
};
use setpiece_core::InstanceId;
use setpiece_queue::use_cases::view::Instance;
use tokio::process::{Child, Command};
use tokio::sync::Notify;

use crate::args::UpArgs;
use crate::context::Context;
use crate::exit::{self, Code};
use crate::signals::Signals;
use crate::{input, output};

/// After a signal, the command has this long to end before its data goes. A cancelled CI job is
/// killed about ten seconds later.
const GRACE: Duration = Duration::from_secs(1);

// A shell gives these exit codes for a command that it cannot start.
const NOT_EXECUTABLE: Code = 126;
const NOT_FOUND: Code = 127;

pub async fn run(context: &Context, args: UpArgs, command: &[OsString]) -> Result<Code> {
    let mut signals = Signals::catch()?;
    let client = &context.client;
    let preparing = input::up_request(context, args, Lifetime::WhileCallerLives);
    let Some(request) = signals.unless_interrupted(preparing).await else {
        return Ok(signals.exit_code());
    };
    let Some(acquired) = acquire(client, &request?, &mut signals).await? else {
        return Ok(signals.exit_code());
    };
    acquired.ensure_up()?;
    let result = run_command(client, &acquired.instance, command, &mut signals).await;
    release(client, acquired.instance.value.id, &mut signals).await;
    result
}

async fn run_command(
    client: &Client,
    instance: &Answer<Instance>,
    command: &[OsString],
    signals: &mut Signals,
) -> Result<Code> {
    let writing = InstanceFiles::write(client, instance, None);
    let Some(files) = signals.unless_interrupted(writing).await else {
        return Ok(signals.exit_code());
    };
    let files = files?;

    let program = &command[0];
    let spawned = Command::new(program)
        .args(&command[1..])
        .envs(files.env.clone())
        .spawn();
    match spawned {
        Ok(child) => supervise(child, client, instance.value.id, signals).await,
        Err(error) => {
            let program = program.display();
            output::note(format_args!("error: cannot run `{program}`: {error}"));
            match error.kind() {
                ErrorKind::NotFound => Ok(NOT_FOUND),
                _ => Ok(NOT_EXECUTABLE),
            }
        }
    }
}

/// Waits for the child and passes signals on to it. After a signal, the teardown does not wait for
/// a child that is slow to end.
async fn supervise(
    mut child: Child,
    client: &Client,
    id: InstanceId,
    signals: &mut Signals,
) -> Result<Code> {
    let interrupted = Notify::new();
    let mut early_teardown = pin!(async {
        interrupted.notified().await;
        tokio::time::sleep(GRACE).await;
        // If this fails, the teardown after the command says so.
        _ = request_teardown(client, id, Duration::from_millis(1)).await;
        std::future::pending::<()>().await
    });
    loop {
        tokio::select! {
            status = child.wait() => return Ok(exit_code(status?)),
            signal = signals.next() => {
                interrupted.notify_one();
                if !signal.is_typed {
                    send_signal(&child, signal.number);
                }
            }
            () = &mut early_teardown => {}
        }
    }
}

fn send_signal(child: &Child, number: i32) {
    if let Some(pid) = child.id() {
        // This fails only if the child has ended already.
        _ = kill(Pid::from_raw(pid as i32), Signal::try_from(number).ok());
    }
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
