//! Setting one attempt at a drill up, and leaving nothing of it behind.
//!
//! It takes a process of its own, since a reboot kills every descendant.

use std::cell::Cell;
use std::io;
use std::time::{Duration, Instant};

use setpiece_checks::error::describe;
use setpiece_checks::process_tree;
use setpiece_checks::report::{Check, Outcome};
use setpiece_common::redact::{Redactor, is_sensitive};
use tokio::net::UnixListener;

use crate::compose;
use crate::control::ControlServer;
use crate::drill::{Drill, Kind};
use crate::error::AttemptError;
use crate::findings::Findings;
use crate::job::{Job, Repairer};
use crate::meta::Fault;
use crate::names::{MANIFEST, META};
use crate::ports::assign_ports;
use crate::results::Attempt;
use crate::scripts::Scripts;
use crate::services::{Services, make_folders};
use crate::stages::{Record, Stages};
use crate::system::System;
use crate::transcript::Transcript;
use crate::workspace::Workspace;

/// Whatever happens, and however early `stop` comes, no process of the drill is left.
pub async fn run(job: &Job, stop: impl Future<Output = ()>) -> Result<Attempt, AttemptError> {
    process_tree::adopt_orphans();
    let started = Instant::now();
    let drill = job.drill.clone().check()?;
    if drill.kind() == Kind::VerifyOnly {
        return Err(AttemptError::VerifyOnly);
    }
    // Outside a sandbox, such a drill would change the machine's own firewall or fill its disk.
    if job.sandbox.is_none() && drill.needs_sandbox() {
        return Err(AttemptError::NeedsSandbox);
    }
    let fault = &drill.faults()[job.fault];

    let mut workspace =
        Workspace::create(job, &drill).map_err(AttemptError::cannot("make the drill's folder"))?;
    let (base_url, declared) = match &drill.manifest {
        Some(manifest) => {
            let base_url = assign_ports(manifest, &mut workspace)?;
            make_folders(&workspace).map_err(AttemptError::cannot("make a folder"))?;
            (Some(base_url), manifest.services.as_slice())
        }
        None => {
            compose::require_engine(&workspace).await?;
            (None, [].as_slice())
        }
    };
    let services = Services::new(&workspace, declared);
    let system = System {
        drill: &drill,
        workspace: &workspace,
        services: &services,
        scripts: Scripts::new(&drill, &workspace),
        base_url,
    };
    let (check_sender, check_requests) = tokio::sync::mpsc::unbounded_channel();
    let control = ControlServer {
        workspace: &workspace,
        services: &services,
        briefing: drill.briefing(),
        hints: &fault.hints,
        hints_used: Cell::new(0),
        check_requests: matches!(job.repairer, Repairer::Player).then_some(check_sender),
    };
    let listener = listen(&workspace).map_err(AttemptError::cannot("open the drill's socket"))?;
    let transcript = Transcript::default();
    let mut stages = Stages {
        job,
        system: &system,
        fault,
        transcript: &transcript,
        check_requests,
        record: Record::default(),
    };

    let background = futures_util::future::join(control.serve(listener), services.supervise());
    let is_interrupted = tokio::select! {
        _ = stages.run() => false,
        _ = background => true,
        () = stop => true,
    };
    let mut record = stages.record;
    if is_interrupted {
        let message = "the attempt was interrupted".into();
        let findings = &mut record.findings;
        findings.fail_stage("attempt", Outcome::Error, "interrupted", message);
    }
    clean_up(&system, &mut record.findings).await;

    let redactor = redactor_for(job);
    record.findings.mask(&redactor);
    let Findings { steps, failure } = record.findings;
    let name = check_name(&drill, fault);
    let check = Check::new(&name, &main_file(&drill), started, steps);
    Ok(Attempt {
        fault: Some(fault.name.clone()),
        ready_seconds: record.ready_at.map(|ready| seconds(ready - started)),
        repair_seconds: record.repair_time.map(seconds),
        hints_used: control.hints_used.get(),
        checks_used: record.checks_used,
        transcript: redactor.text(&transcript.text()),
        diff: redactor.text(&record.diff),
        ..Attempt::new(&job.drill, check, failure)
    })
}

fn listen(workspace: &Workspace) -> io::Result<UnixListener> {
    let socket = workspace.tools.join("control");
    let listener = UnixListener::bind(&socket)?;
    workspace.hand_over(&socket)?;
    Ok(listener)
}

async fn clean_up(system: &System<'_>, findings: &mut Findings) {
    // In a sandbox, nothing that a service could tidy up outlasts it.
    if system.workspace.sandbox.is_none() {
        system.services.stop_all(|_| true).await;
    }
    if system.drill.kind() == Kind::Compose
        && let Err(error) = compose::down(system.workspace).await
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

/// It knows the user's secrets that the repairer was given, and so may have printed.
fn redactor_for(job: &Job) -> Redactor {
    let mut redactor = Redactor::default();
    job.actor.register_secrets(&mut redactor);
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy().into_owned();
        if job.access.variables.contains(&name) || is_sensitive(&name) {
            redactor.learn_text(&value.to_string_lossy());
        }
    }
    redactor
}

fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1e3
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
