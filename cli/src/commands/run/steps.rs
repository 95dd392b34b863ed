//! The steps of a run, and the exit code that they lead to.

use std::ffi::OsString;
use std::io::ErrorKind;

use anyhow::Result;
use setpiece_client::{Answer, Client, InstanceFiles, Lifetime, acquire, release};
use setpiece_queue::use_cases::view::Instance;
use tokio::process::Command;

use super::supervise::supervise;
use crate::args::UpArgs;
use crate::context::Context;
use crate::exit::{self, Code};
use crate::signals::Signals;
use crate::{input, output};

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

    // The command's exit code is its answer to the signals so far. A later one is ours to answer.
    signals.first = None;
    let is_removed = release(client, acquired.instance.value.id, &mut signals).await;
    let code = result?;
    if signals.has_any_come() {
        return Ok(signals.exit_code());
    }
    if code == exit::DONE && !is_removed && client.is_embedded() {
        output::note(
            "error: the command passed, but its data was not removed, and only this machine has the teardown token",
        );
        return Ok(exit::FAILED);
    }
    Ok(code)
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
