//! The steps of a run, and the exit code that they lead to.

use std::io::ErrorKind;

use anyhow::{Result, ensure};
use setpiece_client::{
    Answer, Client, InstanceFiles, Logins, ResidueCheck, UpRequest, acquire, keep_for_debugging,
    release,
};
use setpiece_core::lifecycle::Status;
use setpiece_queue::use_cases::view::Instance;
use tokio::process::Command;

use super::supervise::supervise;
use crate::args::RunArgs;
use crate::commands::ids;
use crate::context::Context;
use crate::exit::{self, Code, usage};
use crate::signals::Signals;
use crate::{input, output};

// A shell gives these exit codes for a command that it cannot start.
const NOT_EXECUTABLE: Code = 126;
const NOT_FOUND: Code = 127;

struct Run<'a> {
    client: &'a Client,
    args: &'a RunArgs,
    logins: Logins,
    signals: Signals,
}

pub async fn run(context: &Context, args: RunArgs) -> Result<Code> {
    let mut run = Run {
        client: &context.client,
        args: &args,
        signals: Signals::catch()?,
        logins: Logins::of(context.project()?, None)?,
    };
    match (&args.instance, &args.scenario) {
        (Some(id), _) => run.on_existing_instance(id).await,
        (None, Some(scenario)) => run.on_new_instance(context, scenario).await,
        (None, None) => unreachable!("the parser requires one of them"),
    }
}

async fn prepare(
    context: &Context,
    scenario: &str,
    args: &RunArgs,
) -> Result<(UpRequest, Option<ResidueCheck>)> {
    let source = input::source(context, &args.up.source).await?;
    let request = input::request_from(&source, scenario, &args.up)?;
    let check = ResidueCheck::start(&source).await?;
    if args.fail_on_residue && check.is_none() {
        return Err(usage(
            "`--fail-on-residue` needs `--database`, or `database` in setpiece.yaml",
        ));
    }
    Ok((request, check))
}

impl Run<'_> {
    /// The instance is someone else's to tear down, so it stays however the command ends.
    async fn on_existing_instance(&mut self, id: &str) -> Result<Code> {
        let id = ids::resolve(self.client, id).await?;
        let instance: Answer<Instance> = self.client.get(&[&"instances", &id]).send().await?;
        let found = &instance.value;
        ensure!(
            found.status == Status::UpSuccess && !found.tearing_down && !found.pooled,
            "instance {id} is not up; `setpiece show {id}` says more"
        );
        self.run_command(&instance).await
    }

    async fn on_new_instance(&mut self, context: &Context, scenario: &str) -> Result<Code> {
        let client = self.client;
        let Some(prepared) = self
            .signals
            .unless_interrupted(prepare(context, scenario, self.args))
            .await
        else {
            return Ok(self.signals.exit_code());
        };
        let (mut request, residue_check) = prepared?;
        request.body.heartbeat = true;
        let Some(acquired) = acquire(client, &request, &mut self.signals).await? else {
            return Ok(self.signals.exit_code());
        };
        acquired.ensure_up()?;
        let id = acquired.instance.value.id;
        let result = self.run_command(&acquired.instance).await;

        let has_failed = !matches!(result, Ok(exit::DONE)) && !self.signals.has_any_come();
        if let Some(ttl) = self.args.keep_on_failure.filter(|_| has_failed) {
            match keep_for_debugging(client, id, ttl).await {
                Ok(message) => {
                    output::note(message);
                    return result;
                }
                Err(error) => output::warn(format_args!("the data could not be kept: {error}")),
            }
        }

        // The command's exit code is its answer to the signals so far. A later one is ours to answer.
        self.signals.first = None;
        let is_removed = release(client, id, &mut self.signals).await;
        let code = result?;
        if self.signals.has_any_come() {
            return Ok(self.signals.exit_code());
        }
        if code == exit::DONE && !is_removed && client.is_embedded() {
            output::note(
                "error: the command passed, but its data was not removed, and only this machine has the teardown token",
            );
            return Ok(exit::FAILED);
        }
        let Some(check) = residue_check.filter(|_| is_removed) else {
            return Ok(self.with_residue(code, !is_removed));
        };
        let has_residue = match self
            .signals
            .unless_interrupted(check.finish(client, &[id]))
            .await
        {
            None => return Ok(self.signals.exit_code()),
            Some(Ok(residue)) if residue.is_empty() && residue.is_sure() => false,
            Some(Ok(residue)) => {
                output::note(&residue);
                !residue.is_empty()
            }
            Some(Err(error)) => {
                output::warn(format_args!("the residue could not be checked: {error}"));
                true
            }
        };
        Ok(self.with_residue(code, has_residue))
    }

    fn with_residue(&self, code: Code, may_have_residue: bool) -> Code {
        if code == exit::DONE && may_have_residue && self.args.fail_on_residue {
            output::note(
                "error: the command passed, but the database is not known to be as it was",
            );
            return exit::FAILED;
        }
        code
    }

    async fn run_command(&mut self, instance: &Answer<Instance>) -> Result<Code> {
        let alias = self.args.login.login.as_deref();
        let logging_in = self.logins.log_in(self.client, &instance.value, alias);
        let Some(login) = self.signals.unless_interrupted(logging_in).await else {
            return Ok(self.signals.exit_code());
        };
        let files = InstanceFiles::write(self.client, instance, login?, None)?;

        let program = &self.args.command[0];
        let spawned = Command::new(program)
            .args(&self.args.command[1..])
            .envs(files.env.clone())
            .spawn();
        let own_instance = self.args.instance.is_none().then_some(instance.value.id);
        match spawned {
            Ok(child) => supervise(child, self.client, own_instance, &mut self.signals).await,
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
}
