//! Setting one attempt at a drill up, and leaving nothing of it behind.
//!
//! It takes a process of its own, since a reboot kills every descendant.

use std::cell::Cell;
use std::time::Instant;

use setpiece_checks::error::describe;
use setpiece_checks::process_tree;
use setpiece_checks::report::{Check, Outcome};
use tokio::net::UnixListener;

use crate::compose;
use crate::control::ControlServer;
use crate::drill::{Drill, Kind};
use crate::error::AttemptError;
use crate::findings::Findings;
use crate::job::Job;
use crate::meta::Fault;
use crate::names::{MANIFEST, META};
use crate::results::Attempt;
use crate::services::{Services, assign_ports, make_folders};
use crate::stages::Stages;
use crate::workspace::Workspace;

/// Whatever happens, and however early `stop` comes, no process of the drill is left.
pub async fn run(job: &Job, stop: impl Future<Output = ()>) -> Result<Attempt, AttemptError> {
    process_tree::adopt_orphans();
    let started = Instant::now();
    let drill = job.drill.clone().check()?;
    if drill.kind() == Kind::VerifyOnly {
        return Err(AttemptError::VerifyOnly);
    }
    let fault = &drill.faults()[job.fault];

    let mut workspace = Workspace::create(&job.scratch, &drill)?;
    let (base_url, declared) = match &drill.manifest {
        Some(manifest) => {
            let base_url = assign_ports(manifest, &mut workspace)?;
            make_folders(&workspace)?;
            (Some(base_url), manifest.services.as_slice())
        }
        None => {
            compose::require_engine(&workspace).await?;
            (None, [].as_slice())
        }
    };
    let services = Services::new(&workspace, declared);
    let control = ControlServer {
        workspace: &workspace,
        services: &services,
        briefing: drill.briefing(),
        hints: &fault.hints,
        hints_used: Cell::new(0),
    };
    let listener = UnixListener::bind(&workspace.env["DRILL_SOCKET"])
        .map_err(AttemptError::cannot("open the drill's socket"))?;
    let mut stages = Stages {
        job,
        drill: &drill,
        fault,
        workspace: &workspace,
        services: &services,
        base_url,
        findings: Findings::default(),
        repair_time: None,
    };

    let background = futures_util::future::join(control.serve(listener), services.supervise());
    let is_interrupted = tokio::select! {
        _ = stages.run() => false,
        _ = background => true,
        () = stop => true,
    };
    let mut findings = stages.findings;
    if is_interrupted {
        let message = "the attempt was interrupted".into();
        findings.fail_stage("attempt", Outcome::Error, "interrupted", message);
    }
    clean_up(&drill, &workspace, &services, &mut findings).await;

    let check = Check::new(
        &check_name(&drill, fault),
        &main_file(&drill),
        started,
        findings.steps,
    );
    Ok(Attempt {
        fault: Some(fault.name.clone()),
        repair_seconds: stages.repair_time.map(|time| time.as_millis() as f64 / 1e3),
        hints_used: control.hints_used.get(),
        ..Attempt::new(&job.drill, check, findings.failure)
    })
}

async fn clean_up(
    drill: &Drill,
    workspace: &Workspace,
    services: &Services<'_>,
    findings: &mut Findings,
) {
    services.stop_all(|_| true).await;
    if drill.kind() == Kind::Compose
        && let Err(error) = compose::down(workspace).await
    {
        findings.fail_stage(
            "clean-up",
            Outcome::Error,
            "cleanup_failed",
            describe(&error),
        );
    }
    process_tree::kill_all();
}

fn check_name(drill: &Drill, fault: &Fault) -> String {
    if drill.faults().len() > 1 {
        format!("{}/{}", drill.copy.id, fault.name)
    } else {
        drill.copy.id.clone()
    }
}

/// The file that the report's line numbers refer to.
fn main_file(drill: &Drill) -> String {
    let name = if drill.manifest.is_some() {
        MANIFEST
    } else {
        META
    };
    format!("{}/{name}", drill.copy.place)
}
