//! An attempt's stages: start, break, prove the fault, repair, and prove the repair three times.

use std::error::Error;
use std::time::{Duration, Instant};

use setpiece_checks::error::describe;
use setpiece_checks::http::{Actor, Request};
use setpiece_checks::report::Outcome;
use setpiece_common::text::shell_quoted;
use url::Url;

use crate::audit::audit;
use crate::drill::{Drill, Kind};
use crate::error::AttemptError;
use crate::files::Files;
use crate::findings::{Findings, Phase, Stopped};
use crate::job::Job;
use crate::manifest::{Manifest, Service};
use crate::meta::{BreakStep, Fault, Injection, Meta, Success};
use crate::programs::{self, Exit};
use crate::services::{Services, url_of};
use crate::verifier::{RecordedIds, Verifier};
use crate::workspace::Workspace;
use crate::{compose, repair};

/// How long containers get to show a fault, or a repair.
const CONTAINERS_SETTLE: Duration = Duration::from_secs(90);
const PROCESSES_SETTLE: Duration = Duration::from_secs(10);

pub struct Stages<'a> {
    pub job: &'a Job,
    pub drill: &'a Drill,
    pub fault: &'a Fault,
    pub workspace: &'a Workspace,
    pub services: &'a Services<'a>,
    /// A Compose drill has none.
    pub base_url: Option<Url>,
    pub findings: Findings,
    pub repair_time: Option<Duration>,
}

/// What the `success_condition` of `meta.json` says of the system.
#[derive(Clone, Copy, PartialEq)]
enum Health {
    Healthy,
    Broken,
}

impl Stages<'_> {
    pub async fn run(&mut self) -> Result<(), Stopped> {
        let started = self.start().await;
        self.must_work(started, "start", "setup_failed")?;
        let injected = self.inject_fault().await;
        self.must_work(injected, "break", "break_failed")?;
        match (&self.drill.manifest, self.base_url.clone()) {
            (Some(manifest), Some(base_url)) => self.run_on_processes(manifest, base_url).await,
            _ => self.run_on_containers().await,
        }
    }

    /// A Compose drill has no verifier, so its success condition alone decides.
    async fn run_on_containers(&mut self) -> Result<(), Stopped> {
        let broken = self.wait_until(Health::Broken).await;
        self.must_work(broken, "preflight", "incident_not_reproduced")?;
        self.repair().await?;
        let healthy = self.wait_until(Health::Healthy).await;
        self.must_pass(healthy, Phase::Immediate, "verification_failed")
    }

    async fn run_on_processes(
        &mut self,
        manifest: &Manifest,
        base_url: Url,
    ) -> Result<(), Stopped> {
        let mut urls = Vec::new();
        for service in &manifest.services {
            if let Ok(url) = url_of(self.workspace, &service.name) {
                urls.push((service.name.clone(), url));
            }
        }
        let mut verifier =
            Verifier::new(manifest, base_url, urls, &self.actor(), RecordedIds::new());

        if let Err(stopped) = verifier.run(Phase::Preflight, &mut self.findings).await {
            // A fault that does not show is the drill's mistake, and not the repairer's.
            if let Some(step) = self.findings.steps.last_mut() {
                step.outcome = Outcome::Error;
            }
            return Err(stopped);
        }
        if let Some(rules) = &manifest.guest_leak_audit {
            let audited = audit(rules, &self.workspace.folder, &self.drill.briefing());
            self.must_work(audited, "leak_audit", "answer_leaked")?;
        }
        self.repair().await?;

        for phase in [Phase::Immediate, Phase::ServiceRestart, Phase::HostReboot] {
            let restarted = self.restart_for(phase, manifest).await;
            self.must_work(restarted, phase.name(), "setup_failed")?;
            let running = self.wait_for_required_services(manifest).await;
            self.must_pass(running, phase, "service_not_running")?;
            verifier.run(phase, &mut self.findings).await?;
            let healthy = self.wait_until(Health::Healthy).await;
            self.must_pass(healthy, phase, "verification_failed")?;
        }
        Ok(())
    }

    /// An error here means that the attempt could not be carried out. It says nothing of the repair.
    fn must_work(
        &mut self,
        result: Result<(), impl Error>,
        phase: &str,
        category: &str,
    ) -> Result<(), Stopped> {
        result.map_err(|error| {
            self.findings
                .fail_stage(phase, Outcome::Error, category, describe(&error))
        })
    }

    /// An error here means that the repair has failed.
    fn must_pass(
        &mut self,
        result: Result<(), AttemptError>,
        phase: Phase,
        category: &str,
    ) -> Result<(), Stopped> {
        result.map_err(|error| {
            self.findings
                .fail_stage(phase.name(), Outcome::Failed, category, describe(&error))
        })
    }

    async fn start(&self) -> Result<(), AttemptError> {
        let Some(Manifest { scenario, .. }) = &self.drill.manifest else {
            compose::up(self.workspace).await?;
            return self.wait_until(Health::Healthy).await;
        };
        programs::require(scenario.requires.iter().map(String::as_str))?;
        if let Some(setup) = &scenario.setup {
            self.workspace.run_script(self.drill, setup).await?;
        }
        self.services.start_all(|_| true).await
    }

    /// The job's actor, with the `name=value` lines that the drill's scripts wrote to `$DRILL_VALUES`.
    fn actor(&self) -> Actor {
        let file = self.workspace.values_file();
        let written = std::fs::read_to_string(&file).unwrap_or_default();
        _ = std::fs::remove_file(file);
        let mut actor = self.job.actor.clone();
        for line in written.lines() {
            if let Some((name, value)) = line.split_once('=') {
                actor.values.set(name, value);
            }
        }
        actor
    }

    async fn inject_fault(&self) -> Result<(), AttemptError> {
        let steps = match &self.fault.injection {
            Injection::Script(name) => return self.workspace.run_script(self.drill, name).await,
            Injection::Steps(steps) => steps,
        };
        for step in steps {
            if self.drill.kind() == Kind::Compose {
                compose::run_break_step(self.workspace, &self.drill.copy, step).await?;
            } else {
                self.run_break_step(step).await?;
            }
        }
        Ok(())
    }

    async fn run_break_step(&self, step: &BreakStep) -> Result<(), AttemptError> {
        match step {
            BreakStep::Cp { src, dest, .. } => {
                let content = self.drill.copy.files.get(src).unwrap_or_default();
                Files::single(dest.trim_start_matches('/'), content)
                    .write_to(&self.workspace.folder)
                    .map_err(AttemptError::cannot("copy a file"))
            }
            BreakStep::Exec { service, cmd } => {
                let service = self.services.find(service)?;
                let words: Vec<_> = cmd.words().iter().map(|word| shell_quoted(word)).collect();
                let mut command = self.services.command(service, &words.join(" "))?;
                self.workspace.run_to_success(&mut command, "exec").await
            }
            BreakStep::Restart { service } => {
                let service = self.services.find(service)?;
                self.services.stop(service).await;
                // That it does not come up may be the fault.
                _ = self.services.start(service).await;
                Ok(())
            }
        }
    }

    async fn repair(&mut self) -> Result<(), Stopped> {
        let started = Instant::now();
        let exit = repair::repair(self.job, self.drill, self.fault, self.workspace).await;
        self.repair_time = Some(started.elapsed());
        match exit {
            // The verifier judges, whatever the repairer thinks of its own work.
            Ok(Exit::Code(_)) => {
                self.findings.pass("repair".into(), started);
                Ok(())
            }
            Ok(Exit::TimedOut) => {
                let limit = humantime::format_duration(self.job.time_limit);
                let message = format!("the repair took more than {limit}");
                Err(self
                    .findings
                    .fail_stage("repair", Outcome::Failed, "timeout", message))
            }
            Err(error) => self.must_work(Err(error), "repair", "repair_not_run"),
        }
    }

    /// Restarts what the phase is named for: some services, or the whole machine.
    async fn restart_for(&self, phase: Phase, manifest: &Manifest) -> Result<(), AttemptError> {
        let is_affected = |service: &Service| {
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

    async fn wait_for_required_services(&self, manifest: &Manifest) -> Result<(), AttemptError> {
        for name in &manifest.scenario.required_services {
            let service = self.services.find(name)?;
            if self.services.until_ready(service).await.is_err() {
                // A service that has just ended gets the time to be started again.
                tokio::time::sleep(Duration::from_millis(1_500)).await;
                self.services.until_ready(service).await?;
            }
        }
        Ok(())
    }

    async fn wait_until(&self, wanted: Health) -> Result<(), AttemptError> {
        let Some(meta) = &self.drill.meta else {
            return Ok(());
        };
        let limit = match self.drill.kind() {
            Kind::Compose => CONTAINERS_SETTLE,
            _ => PROCESSES_SETTLE,
        };
        let started = Instant::now();
        while self.health(meta).await? != wanted {
            if started.elapsed() > limit {
                return Err(match wanted {
                    Health::Healthy => AttemptError::StillBroken(limit),
                    Health::Broken => AttemptError::StillHealthy(limit),
                });
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(())
    }

    async fn health(&self, meta: &Meta) -> Result<Health, AttemptError> {
        let holds = match meta.success_condition {
            Success::ExitZero => self
                .workspace
                .run_script(self.drill, "check.sh")
                .await
                .is_ok(),
            Success::Http200 => {
                let target = meta.success_target.as_deref().unwrap_or_default();
                let url = Url::options()
                    .base_url(self.base_url.as_ref())
                    .parse(target)
                    .map_err(AttemptError::SuccessTarget)?;
                let request = Request {
                    timeout: Duration::from_secs(4),
                    ..Request::get(url)
                };
                request.send().await.is_ok_and(|it| it.status == 200)
            }
        };
        Ok(if holds {
            Health::Healthy
        } else {
            Health::Broken
        })
    }
}
