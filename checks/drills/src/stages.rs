//! An attempt's stages: start, break, prove the fault, repair, and prove the repair three times.

use std::time::{Duration, Instant};

use setpiece_checks::report::Outcome;
use tokio::sync::mpsc::UnboundedReceiver;
use url::Url;

use crate::audit::audit;
use crate::control::CheckRequest;
use crate::error::AttemptError;
use crate::findings::{Findings, Phase, Stopped};
use crate::job::Job;
use crate::judge::{Judge, what_fails};
use crate::manifest::Manifest;
use crate::meta::Fault;
use crate::ports::url_of;
use crate::programs::Exit;
use crate::protected::Protected;
use crate::repair::Repair;
use crate::snapshot::Snapshot;
use crate::step::RecordedIds;
use crate::system::{Health, System};
use crate::transcript::Transcript;
use crate::verifier::Verifier;

pub struct Stages<'a> {
    pub job: &'a Job,
    pub system: &'a System<'a>,
    pub fault: &'a Fault,
    pub transcript: &'a Transcript,
    pub check_requests: UnboundedReceiver<CheckRequest>,
    pub record: Record,
}

/// What has happened so far. It is kept even if the attempt is interrupted.
#[derive(Default)]
pub struct Record {
    pub findings: Findings,
    /// When the repairer got the system.
    pub ready_at: Option<Instant>,
    pub repair_time: Option<Duration>,
    pub diff: String,
    pub checks_used: usize,
}

impl<'a> Stages<'a> {
    pub async fn run(&mut self) -> Result<(), Stopped> {
        let system = self.system;
        let findings = &mut self.record.findings;
        findings.must_work(system.start().await, "start", "setup_failed")?;
        let injected = system.inject(self.fault).await;
        findings.must_work(injected, "break", "break_failed")?;
        match (&system.drill.manifest, system.base_url.clone()) {
            (Some(manifest), Some(base_url)) => self.run_on_processes(manifest, base_url).await,
            _ => self.run_on_containers().await,
        }
    }

    /// A Compose drill has no verifier, so its success condition alone decides.
    async fn run_on_containers(&mut self) -> Result<(), Stopped> {
        let broken = self.system.wait_until(Health::Broken).await;
        let findings = &mut self.record.findings;
        findings.must_work(broken, "preflight", "incident_not_reproduced")?;
        self.repair(None).await?;
        let healthy = self.system.wait_until(Health::Healthy).await;
        let findings = &mut self.record.findings;
        findings.must_pass(healthy, Phase::Immediate, "verification_failed")
    }

    async fn run_on_processes(
        &mut self,
        manifest: &'a Manifest,
        base_url: Url,
    ) -> Result<(), Stopped> {
        let system = self.system;
        let folder = &system.workspace.folder;
        let mut urls = Vec::new();
        for service in &manifest.services {
            if let Ok(url) = url_of(system.workspace, &service.name) {
                urls.push((service.name.clone(), url));
            }
        }
        let mut verifier = Verifier::new(
            manifest,
            base_url,
            urls,
            &self.job.actor,
            RecordedIds::new(),
        );
        verifier.scripts = Some(&system.scripts);

        let findings = &mut self.record.findings;
        if let Err(stopped) = verifier.run(Phase::Preflight, findings).await {
            // A fault that does not show is the drill's mistake, and not the repairer's.
            if let Some(step) = findings.steps.last_mut() {
                step.outcome = Outcome::Error;
            }
            return Err(stopped);
        }
        if let Some(rules) = &manifest.guest_leak_audit {
            let audited = audit(rules, folder, &system.drill.briefing());
            findings.must_work(audited, "leak_audit", "answer_leaked")?;
        }
        let protected = Protected::record(folder, &manifest.scenario.protected);
        if let Some(path) = protected.first_missing() {
            let error = AttemptError::NothingToProtect(path.clone());
            findings.must_work(Err(error), "preflight", "verifier_invalid")?;
        }

        let mut judge = Judge {
            system,
            manifest,
            verifier,
            protected,
        };
        self.repair(Some(&mut judge)).await?;
        for phase in [Phase::Immediate, Phase::ServiceRestart, Phase::HostReboot] {
            judge.run(phase, &mut self.record.findings).await?;
        }
        Ok(())
    }

    async fn repair(&mut self, mut judge: Option<&mut Judge<'_>>) -> Result<(), Stopped> {
        let folder = &self.system.workspace.folder;
        let before = Snapshot::of_all(folder);
        let started = Instant::now();
        self.record.ready_at = Some(started);
        let repair = Repair {
            job: self.job,
            system: self.system,
            fault: self.fault,
            transcript: self.transcript,
        };
        let mut repairing = std::pin::pin!(repair.run());
        let exit = loop {
            tokio::select! {
                exit = &mut repairing => break exit,
                Some(request) = self.check_requests.recv() => {
                    self.record.checks_used += 1;
                    request.answer(what_fails(self.system, judge.as_deref_mut()).await).await;
                }
            }
        };
        self.record.repair_time = Some(started.elapsed());
        self.record.diff = before.diff(&Snapshot::of_all(folder));

        let findings = &mut self.record.findings;
        match exit {
            // The verifier judges, whatever the repairer thinks of its own work.
            Ok(Exit::Code(_)) => {
                findings.pass("repair".into(), started);
                Ok(())
            }
            Ok(Exit::TimedOut) => {
                let limit = humantime::format_duration(self.job.time_limit);
                let message = format!("the repair took more than {limit}");
                Err(findings.fail_stage("repair", Outcome::Failed, "timeout", message))
            }
            Err(error) => findings.must_work(Err(error), "repair", "repair_not_run"),
        }
    }
}
