//! The user's own command as the actor: it reads a briefing, and prints a trajectory.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::Value;
use setpiece_common::json;
use setpiece_common::text::variable_name;
use tokio::io::AsyncReadExt;
use url::Url;

use super::{Detours, Stage};
use crate::Result;
use crate::veil::Veil;
use setpiece_checks::http::login_headers;
use setpiece_checks::{files, process_tree};

/// More than any judge can read.
const OUTPUT_BYTES: usize = 4 << 20;

pub struct Command {
    /// For a shell.
    pub line: String,
    pub time_limit: Duration,
}

pub(super) struct Call<'a> {
    pub story: &'a str,
    pub number: u32,
    pub briefing: Value,
    pub stage: &'a Stage,
    pub detours: &'a Detours,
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

impl Command {
    /// Gives the events, masked. One that prints a trajectory may exit as it likes: the judge decides.
    pub(super) async fn run(&self, call: Call<'_>, veil: &mut Veil) -> Result<Vec<Value>> {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        // It may print its environment, in which `PWD` and any other path is no secret.
        veil.learn(
            variables
                .filter(|(_, value)| !value.starts_with('/'))
                .collect(),
        );

        let failed = |error: std::io::Error| format!("cannot run the actor: {error}");
        let log = tempfile::NamedTempFile::new().map_err(failed)?;
        let ending = tokio::time::timeout(self.time_limit, self.output(call, log.as_file())).await;
        let cause = match ending {
            Err(_) => format!(
                "took more than {}",
                humantime::format_duration(self.time_limit)
            ),
            Ok(Err(error)) => return Err(failed(error)),
            Ok(Ok((status, output))) => match events(&output, veil) {
                Ok(events) => return Ok(events),
                Err(cause) if status.success() => cause,
                Err(_) => format!("ended with {status}, and printed no trajectory"),
            },
        };
        Err(veil.mask_text(format!("the actor {cause}\n{}", files::tail(log.path(), 5)).trim_end()))
    }

    async fn output(
        &self,
        call: Call<'_>,
        log: &std::fs::File,
    ) -> std::io::Result<(std::process::ExitStatus, Vec<u8>)> {
        let Call {
            story,
            number,
            mut briefing,
            stage,
            detours,
            services,
        } = call;
        let address = |service: Option<&Url>| {
            service
                .or(stage.base_url.as_ref())
                .map(|url| detours.to(url).as_str().trim_end_matches('/').to_owned())
        };
        let headers: Value = login_headers(&stage.actor.headers, &stage.actor.cookies)
            .into_iter()
            .collect();
        for (key, value) in [
            ("id", story.into()),
            ("number", number.into()),
            ("base_url", address(None).into()),
            ("headers", headers),
        ] {
            briefing[key] = value;
        }
        // A file and not a pipe, which a command that does not read it would block.
        let mut input = tempfile::tempfile()?;
        input.write_all(briefing.to_string().as_bytes())?;
        input.rewind()?;

        let addresses = services.iter().map(|(name, url)| {
            (
                format!("SETPIECE_SERVICE_{}_URL", variable_name(name)),
                url.as_ref(),
            )
        });
        let addresses = addresses
            .chain([("SETPIECE_BASE_URL".into(), None)])
            .filter_map(|(name, url)| Some((name, address(url)?)));
        let mut command = tokio::process::Command::new("sh");
        command
            .args(["-c", &self.line])
            .envs(stage.env.clone())
            .envs(addresses);
        let mut child = command
            .stdin(input)
            .stdout(Stdio::piped())
            .stderr(log.try_clone()?)
            .process_group(0)
            .spawn()?;
        let (pid, pipe) = child
            .id()
            .zip(child.stdout.take())
            .expect("a new child has an id and the pipe");
        let mut running = Running {
            leader: Pid::from_raw(pid as i32),
            has_ended: false,
        };

        let (mut pipe, mut output) = (pipe.take(OUTPUT_BYTES as u64 + 1), Vec::new());
        let status = loop {
            tokio::select! {
                status = child.wait() => break status?,
                read = pipe.read_buf(&mut output) => if read? == 0 {
                    within_limit(&output)?;
                    break child.wait().await?;
                },
            }
        };
        running.has_ended = true;
        drop(running);
        // A daemon that it has started may hold the pipe open.
        while let Ok(Ok(1..)) =
            tokio::time::timeout(Duration::from_millis(500), pipe.read_buf(&mut output)).await
        {
        }
        within_limit(&output).map(|()| (status, output))
    }
}

fn within_limit(output: &[u8]) -> std::io::Result<()> {
    let over = || {
        std::io::Error::other(format!(
            "its output is over the limit of {} MiB",
            OUTPUT_BYTES >> 20
        ))
    };
    (output.len() <= OUTPUT_BYTES)
        .then_some(())
        .ok_or_else(over)
}

/// From a list of events, or from an object in the plugin's trajectory format.
fn events(output: &[u8], veil: &mut Veil) -> Result<Vec<Value>> {
    let wanted =
        r#"print JSON such as {"events": […]} on standard output, and all else on standard error"#;
    let printed = json::lenient(&encoding_rs::UTF_8.decode(output).0)
        .map_err(|error| format!("printed no trajectory ({error}); {wanted}"))?;
    let printed = veil.mask(printed);
    let events = printed
        .as_array()
        .or(printed["events"].as_array())
        .filter(|events| !events.is_empty());
    let ending = ["final_state", "outcome_summary"]
        .into_iter()
        .filter_map(|key| Some(Value::from_iter([(key, printed.get(key)?.clone())])));
    Ok(events
        .ok_or(format!("printed no events; {wanted}"))?
        .iter()
        .cloned()
        .chain(ending)
        .collect())
}
