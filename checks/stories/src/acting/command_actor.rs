//! The user's own command as the actor: it reads a briefing, and prints a trajectory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Map, Value, json};
use setpiece_checks::http::login_headers;
use setpiece_checks::value::{self, Rounding};
use setpiece_checks::{files, process_tree};
use setpiece_common::json;
use setpiece_common::text::variable_name;
use tokio::io::AsyncReadExt;
use url::Url;

use super::environment::{Environment, Proxies};
use crate::error::{ActError, NoTrajectory};
use crate::redactor::ModelRedactor;

/// More than any judge can read.
const OUTPUT_BYTES: usize = 4 << 20;

pub struct CommandActor {
    /// A line for a shell.
    pub line: String,
    pub time_limit: Duration,
}

pub(super) struct Call<'a> {
    pub story: &'a str,
    pub number: u32,
    pub briefing: Value,
    pub environment: &'a Environment,
    pub proxies: &'a Proxies,
    pub services: &'a BTreeMap<String, Option<Url>>,
}

/// Ends the command and all that it has started when it is dropped.
struct Running {
    leader: Pid,
    has_ended: bool,
}

impl Drop for Running {
    fn drop(&mut self) {
        // A browser is often started in a group of its own.
        if !self.has_ended {
            process_tree::kill_tree(self.leader);
        }
        _ = killpg(self.leader, Signal::SIGKILL);
    }
}

impl Call<'_> {
    /// Where the command reaches a service. `None` is the app itself.
    fn address(&self, service: Option<&Url>) -> Option<String> {
        let url = service.or(self.environment.base_url.as_ref())?;
        let url = self.proxies.url_for(url);
        Some(url.as_str().trim_end_matches('/').to_owned())
    }

    /// The command's standard input. It is a file, since a command that never reads would block a pipe.
    fn input(&self) -> io::Result<File> {
        let actor = &self.environment.actor;
        let mut briefing = self.briefing.clone();
        briefing["id"] = self.story.into();
        briefing["number"] = self.number.into();
        briefing["base_url"] = self.address(None).into();
        briefing["headers"] = Value::from_iter(login_headers(&actor.headers, &actor.cookies));
        let mut input = tempfile::tempfile()?;
        input.write_all(briefing.to_string().as_bytes())?;
        input.rewind()?;
        Ok(input)
    }

    fn command(&self, line: &str) -> tokio::process::Command {
        let mut command = tokio::process::Command::new("sh");
        command
            .args(["-c", line])
            .envs(self.environment.env.clone());
        for (name, url) in self.services {
            if let Some(address) = self.address(url.as_ref()) {
                let variable = format!("SETPIECE_SERVICE_{}_URL", variable_name(name));
                command.env(variable, address);
            }
        }
        if let Some(address) = self.address(None) {
            command.env("SETPIECE_BASE_URL", address);
        }
        command
    }
}

impl CommandActor {
    /// Gives the events, masked. One that prints a trajectory may exit as it likes: the judge decides.
    pub(super) async fn run(
        &self,
        call: Call<'_>,
        redactor: &mut ModelRedactor,
    ) -> Result<Vec<Value>, ActError> {
        // The command may print its environment.
        redactor.learn(variables_but_paths());

        let log = tempfile::NamedTempFile::new().map_err(ActError::CommandNotRun)?;
        let ending = tokio::time::timeout(self.time_limit, self.output(call, log.as_file())).await;
        let cause = match ending {
            Err(_) => NoTrajectory::TimedOut(self.time_limit),
            Ok(Err(error)) => return Err(ActError::CommandNotRun(error)),
            Ok(Ok((status, output))) => match events(&output, redactor) {
                Ok(events) => return Ok(events),
                Err(cause) if status.success() => cause,
                Err(_) => NoTrajectory::Failed(status),
            },
        };
        let message = format!("the actor {cause}\n{}", files::tail(log.path(), 5));
        Err(ActError::CommandFailed(
            redactor.mask_text(message.trim_end()),
        ))
    }

    async fn output(&self, call: Call<'_>, log: &File) -> io::Result<(ExitStatus, Vec<u8>)> {
        let mut child = call
            .command(&self.line)
            .stdin(call.input()?)
            .stdout(Stdio::piped())
            .stderr(log.try_clone()?)
            .process_group(0)
            .spawn()?;
        let pid = child.id().expect("a new child has an id");
        let mut running = Running {
            leader: Pid::from_raw(pid as i32),
            has_ended: false,
        };

        let pipe = child.stdout.take().expect("its output is piped");
        let mut pipe = pipe.take(OUTPUT_BYTES as u64 + 1);
        let mut output = Vec::new();
        let status = loop {
            tokio::select! {
                status = child.wait() => break status?,
                read = pipe.read_buf(&mut output) => if read? == 0 {
                    check_size(&output)?;
                    break child.wait().await?;
                },
            }
        };
        running.has_ended = true;
        drop(running);

        // A daemon that it has started may hold the pipe open, so silence also ends the output.
        let silence = Duration::from_millis(500);
        while let Ok(Ok(1..)) = tokio::time::timeout(silence, pipe.read_buf(&mut output)).await {}
        check_size(&output)?;
        Ok((status, output))
    }
}

/// This process's environment, without `PWD` and any other path, which is no secret.
fn variables_but_paths() -> Value {
    let mut variables = Map::new();
    for (name, value) in std::env::vars_os() {
        if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
            && !value.starts_with('/')
        {
            variables.insert(name.into(), value.into());
        }
    }
    Value::Object(variables)
}

fn check_size(output: &[u8]) -> io::Result<()> {
    if output.len() > OUTPUT_BYTES {
        let message = format!("its output is over the limit of {} MiB", OUTPUT_BYTES >> 20);
        return Err(io::Error::other(message));
    }
    Ok(())
}

/// Reads a list of events, or an object in the plugin's trajectory format.
fn events(output: &[u8], redactor: &mut ModelRedactor) -> Result<Vec<Value>, NoTrajectory> {
    let (text, ..) = encoding_rs::UTF_8.decode(output);
    let printed = match value::parse(&text) {
        Ok(exact) => exact.to_value(Rounding::KeepDigits),
        Err(_) => json::lenient(&text).map_err(NoTrajectory::NotJson)?,
    };
    let printed = redactor.mask(printed);
    let listed = printed.as_array().or(printed["events"].as_array());
    let mut events = listed.cloned().unwrap_or_default();
    if events.is_empty() {
        return Err(NoTrajectory::NoEvents);
    }
    for key in ["final_state", "outcome_summary"] {
        if let Some(value) = printed.get(key) {
            events.push(json!({ key: value }));
        }
    }
    Ok(events)
}
