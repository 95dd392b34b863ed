//! Judging a repair, one phase at a time.

use crate::findings::{Findings, Phase, Stopped};
use crate::manifest::{Manifest, Service};
use crate::protected::Protected;
use crate::system::{Health, System};
use crate::verifier::Verifier;

/// All that judges the repair of a process drill.
pub struct Judge<'a> {
    pub system: &'a System<'a>,
    pub manifest: &'a Manifest,
    pub verifier: Verifier<'a>,
    pub protected: Protected,
}

impl Judge<'_> {
    /// Restarts what the phase is named for, and verifies the system.
    pub async fn run(&mut self, phase: Phase, findings: &mut Findings) -> Result<(), Stopped> {
        let (system, scenario) = (self.system, &self.manifest.scenario);
        let is_restarted = |service: &Service| match phase {
            Phase::Preflight | Phase::Immediate => false,
            Phase::ServiceRestart => scenario.restart_services.contains(&service.name),
            Phase::HostReboot => true,
        };
        if phase == Phase::HostReboot {
            let powered_off = system.services.power_off().await;
            findings.must_work(powered_off, phase.name(), "setup_failed")?;
        } else {
            system.services.stop_all(is_restarted).await;
        }
        // With the power off, no process of the repairer's can swap a file after it is checked.
        self.check_protected(phase, findings)?;
        if phase == Phase::HostReboot {
            findings.must_work(system.boot(), phase.name(), "setup_failed")?;
        }
        // A service that does not come up is the repair's failure, and is found next.
        _ = system.services.start_all(is_restarted).await;

        let running = system.wait_for_services(&scenario.required_services).await;
        findings.must_pass(running, phase, "service_not_running")?;
        self.verifier.run(phase, findings).await?;
        let healthy = system.wait_until(Health::Healthy).await;
        findings.must_pass(healthy, phase, "verification_failed")?;
        // A service's own settings may have had it change a file as it started.
        self.check_protected(phase, findings)
    }

    fn check_protected(&self, phase: Phase, findings: &mut Findings) -> Result<(), Stopped> {
        let Err(violation) = self.protected.check(&self.system.workspace.folder) else {
            return Ok(());
        };
        let category = violation.category();
        findings.must_pass(Err(violation), phase, category)
    }
}

/// A player's `check`: the first phase alone, which restarts nothing and is not part of the result.
pub async fn what_fails(system: &System<'_>, judge: Option<&mut Judge<'_>>) -> Option<String> {
    let Some(judge) = judge else {
        let is_healthy = matches!(system.health().await, Ok(Health::Healthy));
        return (!is_healthy).then(|| "the drill's success condition does not hold".into());
    };
    let mut findings = Findings::default();
    _ = judge.run(Phase::Immediate, &mut findings).await;
    let failure = findings.failure?;
    Some(format!("{}: {}", failure.category, failure.message))
}
