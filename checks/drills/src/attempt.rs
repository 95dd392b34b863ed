//! Setting one attempt at a drill up, and leaving nothing of it behind.
//!
//! It takes a process of its own, since a reboot kills every descendant.

use std::cell::Cell;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::control::Control;
use super::pack::Files;
use super::results::Attempt;
use super::services::{Services, assign_ports};
use super::stages::Run;
use super::verifier::Findings;
use super::world::{Result, World, failed};
use super::{Drill, DrillCopy, Kind, MANIFEST, META, compose};
use setpiece_checks::http::Actor;
use setpiece_checks::process_tree;
use setpiece_checks::report::{Check, Outcome};

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub drill: DrillCopy,
    pub fault: usize,
    pub repairer: Repairer,
    pub time_limit: Duration,
    pub actor: Actor,
    /// An empty folder.
    pub scratch: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Repairer {
    /// The drill's own repair.
    Oracle,
    /// A line for a shell. It gets the briefing on standard input.
    Command(String),
    /// Someone at this terminal.
    Player,
}

impl Job {
    /// Whatever happens, and however early `stop` comes, no process of the drill is left.
    pub async fn run(&self, stop: impl Future<Output = ()>) -> Result<Attempt> {
        process_tree::adopt_orphans();
        let started = Instant::now();
        let drill = self
            .drill
            .clone()
            .check()
            .map_err(|invalid| invalid.to_string())?;
        if drill.kind() == Kind::VerifyOnly {
            return Err("it declares no services, so it cannot be run here; `setpiece drill verify` runs its steps against a system that is running".into());
        }
        let fault = &drill.faults()[self.fault];
        // A drill's id tends to name its cause, but Compose names the project after the folder.
        let folder = if drill.kind() == Kind::Compose {
            &self.drill.id
        } else {
            "system"
        };
        let mut world = World::make(
            &self.scratch,
            folder,
            &[&self.drill.shared, &visible_files(&drill)],
        )?;
        if drill.kind() == Kind::Compose {
            compose::require_engine(&world).await?;
        }
        let base = drill
            .manifest
            .as_ref()
            .map(|manifest| assign_ports(manifest, &mut world))
            .transpose()?;
        let list = drill
            .manifest
            .as_ref()
            .map_or(&[][..], |manifest| &manifest.services);
        let services = Services::new(&world, list);
        let control = Control {
            world: &world,
            services: &services,
            list,
            briefing: drill.briefing(),
            hints: &fault.hints,
            hints_used: Cell::new(0),
        };
        let listener = tokio::net::UnixListener::bind(&world.env["DRILL_SOCKET"])
            .map_err(failed("open the drill's socket"))?;

        let mut run = Run {
            job: self,
            drill: &drill,
            fault,
            world: &world,
            services: &services,
            base,
            findings: Findings::default(),
            repair_time: None,
        };
        let has_ended = tokio::select! {
            _ = run.play() => true,
            _ = futures_util::future::join(control.serve(listener), services.supervise()) => false,
            () = stop => false,
        };
        if !has_ended {
            run.fail(
                "attempt",
                Outcome::Error,
                "interrupted",
                "the attempt was interrupted".into(),
            );
        }
        services.stop_all(|_| true).await;
        if drill.kind() == Kind::Compose {
            compose::down(&world)
                .await
                .err()
                .into_iter()
                .for_each(|cause| {
                    _ = run.fail("clean-up", Outcome::Error, "cleanup_failed", cause)
                });
        }
        process_tree::kill_all();

        let name = if drill.faults().len() > 1 {
            format!("{}/{}", self.drill.id, fault.name)
        } else {
            self.drill.id.clone()
        };
        let file = format!(
            "{}/{}",
            self.drill.place,
            if drill.manifest.is_some() {
                MANIFEST
            } else {
                META
            }
        );
        Ok(Attempt {
            fault: Some(fault.name.clone()),
            repair_seconds: run.repair_time.map(|time| time.as_millis() as f64 / 1e3),
            hints_used: control.hints_used.get(),
            ..Attempt::new(
                &self.drill,
                Check::new(&name, &file, started, run.findings.steps),
                run.findings.failure,
            )
        })
    }
}

/// A process drill shows its `files` folder, and a Compose drill all but its scripts and its description.
fn visible_files(drill: &Drill) -> Files {
    if drill.kind() == Kind::Processes {
        return drill.copy.files.under("files");
    }
    let faults = drill.faults();
    let mut hidden = drill
        .meta
        .as_ref()
        .map(|meta| meta.files(&faults))
        .unwrap_or_default();
    hidden.extend(
        faults
            .into_iter()
            .map(|fault| fault.solve)
            .chain([META, "README.md", "check.sh", "break.sh"].map(String::from)),
    );
    Files(
        drill
            .copy
            .files
            .0
            .iter()
            .filter(|(name, _)| {
                !hidden
                    .iter()
                    .any(|hidden| hidden.trim_start_matches("./") == *name)
            })
            .map(|(name, bytes)| (name.clone(), bytes.clone()))
            .collect(),
    )
}
