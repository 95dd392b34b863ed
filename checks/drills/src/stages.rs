//! An attempt's stages: start, break, prove the fault, repair, and prove the repair three times.

use std::process::Stdio;
use std::time::{Duration, Instant};

use url::Url;

use super::attempt::{Job, Repairer};
use super::manifest::Manifest;
use super::meta::{BreakStep, Breaking, Fault, Success};
use super::pack::Files;
use super::services::{Services, url_of};
use super::verifier::{Failure, Findings, Phase, Verifier};
use super::world::{self, Result, World, failed};
use super::{Drill, Kind, compose};
use setpiece_checks::http::{Actor, Request};
use setpiece_checks::report::{Detail, Outcome};

/// How long containers get to show a fault, or a repair.
const CONTAINERS_SETTLE: Duration = Duration::from_secs(90);
const PROCESSES_SETTLE: Duration = Duration::from_secs(10);

pub struct Run<'a> {
    pub job: &'a Job,
    pub drill: &'a Drill,
    pub fault: &'a Fault,
    pub world: &'a World,
    pub services: &'a Services<'a>,
    pub base: Option<Url>,
    pub findings: Findings,
    pub repair_time: Option<Duration>,
}

impl<'a> Run<'a> {
    /// `None` once something has failed.
    pub async fn play(&mut self) -> Option<()> {
        self.stage("start", Outcome::Error, "setup_failed", self.start().await)?;
        self.stage(
            "break",
            Outcome::Error,
            "break_failed",
            self.inflict().await,
        )?;
        let Some((manifest, base)) = self.drill.manifest.as_ref().zip(self.base.clone()) else {
            self.stage(
                "preflight",
                Outcome::Error,
                "incident_not_reproduced",
                self.until_check_is(false).await,
            )?;
            self.repair().await?;
            return self.stage(
                "immediate",
                Outcome::Failed,
                "verification_failed",
                self.until_check_is(true).await,
            );
        };

        let urls = manifest.services.iter().filter_map(|service| {
            Some((
                service.name.clone(),
                url_of(self.world, &service.name).ok()?,
            ))
        });
        let mut verifier = Verifier::new(manifest, base, urls, &self.actor(), Default::default());
        if verifier
            .run(Phase::Preflight, &mut self.findings)
            .await
            .is_none()
        {
            // That is the drill's fault and not the repairer's.
            self.findings.steps.last_mut()?.outcome = Outcome::Error;
            return None;
        }
        let leak = manifest
            .guest_leak_audit
            .as_ref()
            .and_then(|audit| audit.find(&self.world.folder, &self.drill.briefing()));
        self.stage(
            "leak_audit",
            Outcome::Error,
            "answer_leaked",
            leak.map_or(Ok(()), Err),
        )?;
        self.repair().await?;

        for phase in [Phase::Immediate, Phase::ServiceRestart, Phase::HostReboot] {
            self.stage(
                phase.name(),
                Outcome::Error,
                "setup_failed",
                self.enter(phase, manifest).await,
            )?;
            self.stage(
                phase.name(),
                Outcome::Failed,
                "service_not_running",
                self.check_required(manifest).await,
            )?;
            verifier.run(phase, &mut self.findings).await?;
            self.stage(
                phase.name(),
                Outcome::Failed,
                "verification_failed",
                self.until_check_is(true).await,
            )?;
        }
        Some(())
    }

    fn stage(
        &mut self,
        phase: &str,
        outcome: Outcome,
        category: &str,
        result: Result<()>,
    ) -> Option<()> {
        result.map_or_else(|message| self.fail(phase, outcome, category, message), Some)
    }

    pub fn fail(
        &mut self,
        phase: &str,
        outcome: Outcome,
        category: &str,
        message: String,
    ) -> Option<()> {
        self.findings.fail(
            phase.into(),
            outcome,
            Failure {
                category: category.into(),
                message,
                phase: phase.into(),
                step: None,
            },
            Detail::default(),
        )
    }

    async fn script(&self, name: &str) -> Result<()> {
        self.world
            .script(&self.drill.copy, name, self.drill.kind() == Kind::Compose)
            .await
    }

    async fn start(&self) -> Result<()> {
        let Some(Manifest { scenario, .. }) = &self.drill.manifest else {
            compose::up(self.world).await?;
            return self.until_check_is(true).await;
        };
        world::require(scenario.requires.iter().map(String::as_str))?;
        if let Some(setup) = &scenario.setup {
            self.script(setup).await?;
        }
        self.services.start_all(|_| true).await
    }

    /// With the `name=value` lines that the drill's scripts wrote to `$DRILL_VALUES`.
    fn actor(&self) -> Actor {
        let (mut actor, file) = (self.job.actor.clone(), self.world.private.join("values"));
        let written = std::fs::read_to_string(&file).unwrap_or_default();
        _ = std::fs::remove_file(file);
        actor.values.extend(
            written
                .lines()
                .filter_map(|line| line.split_once('='))
                .map(|(name, value)| (name.into(), value.into())),
        );
        actor
    }

    async fn inflict(&self) -> Result<()> {
        let steps = match &self.fault.breaking {
            Breaking::Script(script) => return self.script(script).await,
            Breaking::Steps(steps) => steps,
        };
        for step in steps {
            match step {
                _ if self.drill.kind() == Kind::Compose => {
                    compose::inflict(self.world, &self.drill.copy, step).await?
                }
                BreakStep::Cp { src, dest, .. } => {
                    let file = (
                        dest.trim_start_matches('/').to_owned(),
                        self.drill.copy.files.get(src).unwrap_or_default().into(),
                    );
                    Files([file].into())
                        .write_to(&self.world.folder)
                        .map_err(failed("copy a file"))?;
                }
                BreakStep::Exec { service, cmd } => {
                    let line = cmd
                        .words()
                        .iter()
                        .map(|word| setpiece_common::text::shell_quoted(word))
                        .collect::<Vec<_>>()
                        .join(" ");
                    self.world
                        .finish(
                            &mut self.services.command(self.services.find(service)?, &line)?,
                            "exec",
                        )
                        .await?;
                }
                BreakStep::Restart { service } => {
                    self.services.stop(self.services.find(service)?).await;
                    // That it does not come up may be the fault.
                    _ = self.services.start(self.services.find(service)?).await;
                }
            }
        }
        Ok(())
    }

    async fn repair(&mut self) -> Option<()> {
        let (started, limit) = (Instant::now(), self.job.time_limit);
        let ended = match &self.job.repairer {
            Repairer::Oracle => self.script(&self.fault.solve).await.map(|()| Some(0)),
            Repairer::Command(line) => self.run_repairer(line).await,
            Repairer::Player => {
                let help = "Commands: service status, service logs|start|stop|restart NAME, hint, page. Leave the shell to have your repair verified.";
                println!(
                    "\n{}\n\n{help}\nYou have {}.\n",
                    self.drill
                        .briefing()
                        .replace(|c: char| c.is_control() && c != '\n', " "),
                    humantime::format_duration(limit)
                );
                let mut shell = self
                    .world
                    .command(std::env::var_os("SHELL").unwrap_or("sh".into()));
                world::wait(shell.stdin(Stdio::inherit()), limit).await
            }
        };
        self.repair_time = Some(started.elapsed());
        match ended {
            // The verifier judges, whatever the repairer thinks of its own work.
            Ok(Some(_)) => self.findings.pass("repair".into(), started),
            Ok(None) => self.fail(
                "repair",
                Outcome::Failed,
                "timeout",
                format!(
                    "the repair took more than {}",
                    humantime::format_duration(limit)
                ),
            )?,
            Err(cause) => self.fail("repair", Outcome::Error, "repair_not_run", cause)?,
        }
        Some(())
    }

    async fn run_repairer(&self, line: &str) -> Result<Option<i32>> {
        let briefing = self.world.private.join("briefing");
        let input = std::fs::write(&briefing, self.drill.briefing())
            .and_then(|()| std::fs::File::open(&briefing))
            .map_err(failed("write the briefing"))?;
        let mut command = self.world.shell(line);
        match self
            .world
            .run(
                command.stdin(input).env("DRILL_BRIEFING", &briefing),
                self.job.time_limit,
            )
            .await?
        {
            (Some(126 | 127), output) => Err(format!(
                "the repair command could not be run. It runs in the drill's folder, so give a script's whole path: {output}"
            )),
            (code, _) => Ok(code),
        }
    }

    async fn enter(&self, phase: Phase, manifest: &Manifest) -> Result<()> {
        let is_affected = |service: &super::manifest::Service| {
            phase == Phase::HostReboot || manifest.scenario.restart_services.contains(&service.name)
        };
        match phase {
            Phase::Preflight | Phase::Immediate => return Ok(()),
            Phase::ServiceRestart => self.services.stop_all(is_affected).await,
            Phase::HostReboot => self.services.power_off().await?,
        }
        // A service that does not come up is the repair's failure, and is found next.
        _ = self.services.start_all(is_affected).await;
        Ok(())
    }

    /// One that has just ended gets the time to be started again.
    async fn check_required(&self, manifest: &Manifest) -> Result<()> {
        for name in &manifest.scenario.required_services {
            let service = self.services.find(name)?;
            if self.services.until_ready(service).await.is_err() {
                tokio::time::sleep(Duration::from_millis(1_500)).await;
                self.services.until_ready(service).await?;
            }
        }
        Ok(())
    }

    /// The `success_condition` of `meta.json`.
    async fn until_check_is(&self, wanted: bool) -> Result<()> {
        let Some(meta) = &self.drill.meta else {
            return Ok(());
        };
        let (started, patience) = (
            Instant::now(),
            if self.base.is_some() {
                PROCESSES_SETTLE
            } else {
                CONTAINERS_SETTLE
            },
        );
        let target = meta.success_target.as_deref().unwrap_or_default();
        loop {
            let passes = match meta.success_condition {
                Success::ExitZero => self.script("check.sh").await.is_ok(),
                Success::Http200 => {
                    let url = Url::options()
                        .base_url(self.base.as_ref())
                        .parse(target)
                        .map_err(|error| format!("`success_target` is not a URL: {error}"))?;
                    Request {
                        timeout: Duration::from_secs(4),
                        ..Request::get(url)
                    }
                    .send()
                    .await
                    .is_ok_and(|response| response.status == 200)
                }
            };
            match () {
                () if passes == wanted => return Ok(()),
                () if started.elapsed() > patience => {
                    return Err(format!(
                        "the drill's success condition {} after {} s",
                        if wanted {
                            "does not hold"
                        } else {
                            "still holds"
                        },
                        patience.as_secs()
                    ));
                }
                () => tokio::time::sleep(Duration::from_millis(200)).await,
            }
        }
    }
}
