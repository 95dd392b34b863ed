//! replaybook's older `scenario.conf`, whose verifier is two shell scripts.
//!
//! replaybook runs that file as a script. Here it is only read, as `NAME="value"` lines.

use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use setpiece_checks::error::describe;
use setpiece_checks::files::tail;
use setpiece_checks::report::Outcome;
use setpiece_checks::source::{Invalid, Source};
use setpiece_common::redact::Redactor;
use setpiece_common::text::suggest;
use tokio::process::Command;
use url::Url;

use crate::error::AttemptError;
use crate::findings::{Findings, Phase};
use crate::programs::{self, Exit};

const KEYS: [&str; 8] = [
    "SCENARIO_VERSION",
    "NIXOS_CONFIG",
    "INSTRUCTION",
    "ORACLE",
    "PREFLIGHT",
    "VERIFY",
    "REQUIRED_SERVICES",
    "RESTART_SERVICES",
];
const TIME_LIMIT: Duration = Duration::from_secs(600);

pub struct Hooks {
    preflight: PathBuf,
    verify: PathBuf,
}

impl Hooks {
    /// `folder` is where the file is.
    pub fn read(source: &Source, folder: &Path) -> Result<Self, Invalid> {
        let (mut preflight, mut verify) = (None, None);
        let mut problems = Vec::new();
        for (line, number) in source.text.lines().zip(1..) {
            let words = shlex::split(line);
            let setting = match words.as_deref() {
                Some([]) => continue,
                Some([word]) if !word.contains(['$', '`']) => word.split_once('='),
                _ => None,
            };
            let message = match setting {
                None => {
                    "a line must be NAME=\"value\", with nothing for a shell to work out".into()
                }
                Some((key, _)) if !KEYS.contains(&key) => {
                    format!("unknown key `{key}`{}", suggest(key, KEYS))
                }
                Some(("PREFLIGHT" | "VERIFY", name)) if !folder.join(name).is_file() => {
                    format!("the drill has no file `{name}`")
                }
                Some((key, value)) => {
                    match key {
                        "PREFLIGHT" => preflight = Some(folder.join(value)),
                        "VERIFY" => verify = Some(folder.join(value)),
                        _ => {}
                    }
                    continue;
                }
            };
            problems.push(source.problem(number, message));
        }
        Invalid::if_any(problems)?;
        match (preflight, verify) {
            (Some(preflight), Some(verify)) => Ok(Self { preflight, verify }),
            _ => Err(source.invalid(1, "both `PREFLIGHT` and `VERIFY` must name a script")),
        }
    }

    /// Runs the phase's script with the user's rights. It keeps what it likes in the folder `state`.
    pub async fn run(&self, phase: Phase, base_url: &Url, state: &Path, findings: &mut Findings) {
        let started = Instant::now();
        let (outcome, category, message) = match self.run_script(phase, base_url, state).await {
            Ok((Exit::Code(0), _)) => return findings.pass(phase.name().into(), started),
            Ok((Exit::Code(code), output)) => {
                let message = format!("the script exited with {code}: {output}");
                // These are a shell's codes for a program that it cannot run, or cannot find.
                match code {
                    126 | 127 => (Outcome::Error, "verifier_invalid", message),
                    _ => (Outcome::Failed, category_of(code), message),
                }
            }
            Ok((Exit::TimedOut, output)) => {
                let message = format!("the script did not end in time: {output}");
                (Outcome::Failed, "timeout", message)
            }
            Err(error) => (Outcome::Error, "verifier_invalid", describe(&error)),
        };
        findings.fail_stage(phase.name(), outcome, category, message);
        findings.mask(&Redactor::default());
    }

    async fn run_script(
        &self,
        phase: Phase,
        base_url: &Url,
        state: &Path,
    ) -> Result<(Exit, String), AttemptError> {
        let script = match phase {
            Phase::Preflight => &self.preflight,
            _ => &self.verify,
        };
        let prepare = || -> io::Result<_> {
            std::fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(state)?;
            let log = tempfile::NamedTempFile::new()?;
            let mut command = interpreter_of(script)?;
            command
                .arg(script)
                .arg(base_url.as_str().trim_end_matches('/'));
            if phase != Phase::Preflight {
                command.arg(phase.name());
            }
            command
                .arg(std::path::absolute(state)?)
                .stdin(Stdio::null());
            command.stdout(log.as_file().try_clone()?);
            command.stderr(log.as_file().try_clone()?);
            Ok((command, log))
        };
        let (mut command, log) = prepare().map_err(AttemptError::cannot("prepare the script"))?;
        let exit = programs::run(command.kill_on_drop(true), TIME_LIMIT).await?;
        Ok((exit, tail(log.path(), 10)))
    }
}

/// The script's own first line says what runs it, so it need not be marked as a program.
fn interpreter_of(script: &Path) -> io::Result<Command> {
    let text = std::fs::read_to_string(script)?;
    let first_line = text.lines().next().unwrap_or_default();
    let mut words = first_line
        .strip_prefix("#!")
        .unwrap_or("bash")
        .split_whitespace();
    let mut command = Command::new(words.next().unwrap_or("bash"));
    command.args(words);
    Ok(command)
}

/// The exit codes that replaybook gives a meaning.
fn category_of(code: i32) -> &'static str {
    match code {
        20 => "backlog_not_recovered",
        21 => "migration_not_applied",
        22 => "poison_not_quarantined",
        _ => "verification_failed",
    }
}
