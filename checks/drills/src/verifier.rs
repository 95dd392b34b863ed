//! The verifier: steps that prove that a fault is there, or that it is gone.

use std::time::{Duration, Instant};

use setpiece_checks::error::describe;
use setpiece_checks::http::Actor;
use setpiece_checks::report::{Detail, Outcome};
use url::Url;

use crate::error::AttemptError;
use crate::findings::{Failure, Findings, Phase, StepResult, Stopped};
use crate::http_steps::HttpSteps;
use crate::manifest::Manifest;
use crate::programs::Exit;
use crate::scripts::Scripts;
use crate::step::{RecordedIds, Step, StepType};

pub struct Verifier<'a> {
    manifest: &'a Manifest,
    http: HttpSteps,
    /// A system that something else runs has none, and then no `command` step can run.
    pub(crate) scripts: Option<&'a Scripts<'a>>,
}

impl<'a> Verifier<'a> {
    /// The actor's login goes to `base` alone.
    pub fn new(
        manifest: &'a Manifest,
        base: Url,
        service_urls: impl IntoIterator<Item = (String, Url)>,
        actor: &Actor,
        recorded: RecordedIds,
    ) -> Self {
        Self {
            manifest,
            http: HttpSteps::new(base, service_urls, actor, recorded),
            scripts: None,
        }
    }

    pub fn into_recorded(self) -> RecordedIds {
        self.http.recorded
    }

    /// Runs the phase's steps in order, until one fails.
    pub async fn run(&mut self, phase: Phase, findings: &mut Findings) -> Result<(), Stopped> {
        let manifest = self.manifest;
        let steps = match phase {
            Phase::Preflight => &manifest.preflight.steps,
            _ => &manifest.verify.steps,
        };
        for (spanned, number) in steps.iter().zip(1..) {
            let step = spanned.get_ref();
            let name = format!("{} {number}: {}", phase.name(), step.title());
            let started = Instant::now();
            let (outcome, category, message, mut detail) = match self.run_step(step, phase).await {
                Ok(StepResult::Passed) => {
                    findings.pass(name, started);
                    continue;
                }
                Ok(StepResult::Failed { message, detail }) => {
                    let category = step.failure_category.as_deref();
                    let category = category.unwrap_or("verification_failed");
                    (Outcome::Failed, category, message, *detail)
                }
                Err(message) => (
                    Outcome::Error,
                    "verifier_invalid",
                    message,
                    Detail::default(),
                ),
            };
            if let Some(source) = &manifest.source {
                detail.line = Some(source.line_at(spanned.span().start));
            }
            let failure = Failure {
                category: category.into(),
                message: self.http.redactor.text(&message),
                phase: phase.name().into(),
                step: Some(number),
            };
            return Err(findings.fail(name, outcome, failure, detail));
        }
        Ok(())
    }

    /// An error says why the step could not be run.
    async fn run_step(&mut self, step: &Step, phase: Phase) -> Result<StepResult, String> {
        if let Some(scripts) = self.scripts {
            self.http.set_values(&scripts.values.borrow());
        }
        let sent = match step.kind {
            StepType::Concurrent => self.http.send_batch(step, phase).await,
            StepType::Wait | StepType::Replay => self.http.poll(step, phase).await,
            StepType::Command => {
                let result = self.run_command(step, phase).await;
                return result.map_err(|error| describe(&error));
            }
        };
        sent.map_err(|error| describe(&error))
    }

    /// `command`: repeats a line for a shell until it exits with 0, or time runs out.
    async fn run_command(&self, step: &Step, phase: Phase) -> Result<StepResult, AttemptError> {
        let scripts = self.scripts.ok_or(AttemptError::VerifyOnly)?;
        let line = step.command.as_deref().unwrap_or_default();
        let time_limit = Duration::from_secs_f64(step.timeout_seconds.unwrap_or(0.0));
        let interval = Duration::from_secs_f64(step.interval_seconds.unwrap_or(1.0));
        let started = Instant::now();
        loop {
            let recorded = &self.http.recorded;
            let ended = scripts.run_check(line, phase.name(), recorded).await?;
            let message = match ended.exit {
                Exit::Code(0) => return Ok(StepResult::Passed),
                // These are a shell's codes for a program that it cannot run, or cannot find.
                Exit::Code(code @ (126 | 127)) => {
                    let (name, output) = (step.title(), ended.output);
                    return Err(AttemptError::CommandFailed { name, code, output });
                }
                Exit::Code(code) if ended.output.is_empty() => format!("it exited with {code}"),
                Exit::Code(_) => ended.output,
                Exit::TimedOut => "it did not end in time".into(),
            };
            let time_left = time_limit.saturating_sub(started.elapsed());
            if time_left.is_zero() {
                return Ok(StepResult::failed(message, Detail::default()));
            }
            tokio::time::sleep(interval.min(time_left)).await;
        }
    }
}
