//! `drill verify`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use serde_json::json;
use setpiece_checks::files::write_whole;
use setpiece_checks::http::{Actor, parse_base_url};
use setpiece_checks::input::read_source;
use setpiece_checks::report::{Check, Report};
use setpiece_common::json;
use setpiece_drills::MANIFEST;
use setpiece_drills::findings::{Findings, Phase};
use setpiece_drills::manifest::Manifest;
use setpiece_drills::verifier::{RecordedIds, Verifier};
use url::Url;

use crate::checks::instances::{InstanceArgs, Teardowns};
use crate::checks::report::ReportArgs;
use crate::exit::{Code, usage};
use crate::globals::Globals;
use crate::output;
use crate::signals::Signals;

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// A scenario.toml, or its folder
    file: PathBuf,
    #[arg(long, value_name = "URL", value_parser = parse_base_url)]
    base_url: Url,
    /// preflight, immediate, service_restart or host_reboot
    #[arg(long)]
    phase: Phase,
    /// Where recorded ids are kept between phases. By default, .drill-state.DRILL.json
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    instances: InstanceArgs,
}

pub async fn verify(args: VerifyArgs, globals: &Globals) -> Result<Code> {
    let file = if args.file.is_dir() {
        args.file.join(MANIFEST)
    } else {
        args.file.clone()
    };
    let source = read_source(&file)?;
    let manifest = Manifest::read(&source)?;
    if manifest.has_steps_for_services() {
        return Err(usage(format!(
            "{} has steps that name a service, and there is only one base URL here",
            source.name
        )));
    }
    let id = std::path::absolute(&file)?
        .parent()
        .and_then(|folder| folder.file_name())
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let state_file = args
        .state
        .clone()
        .unwrap_or_else(|| format!(".drill-state.{id}.json").into());
    let recorded: RecordedIds = if args.phase != Phase::Preflight && state_file.exists() {
        read_source(&state_file)?.json()?
    } else {
        RecordedIds::new()
    };
    setpiece_queue::process::allow_many_sockets();

    let mut signals = Signals::catch()?;
    let mut findings = Findings::default();
    let started = Instant::now();
    let run = async |actor: Actor, signals: &mut Signals| {
        let mut verifier = Verifier::new(&manifest, args.base_url.clone(), [], &actor, recorded);
        signals
            .unless_interrupted(verifier.run(args.phase, &mut findings))
            .await;
        verifier.recorded
    };
    let teardowns = Teardowns::default();
    let verifying = args
        .instances
        .with_actor(globals, &teardowns, &mut signals, run);
    let check = match verifying.await {
        Ok(recorded) => {
            write_whole(&state_file, json::text(&recorded))?;
            Check::new(&id, &source.name, started, findings.steps)
        }
        Err(error) => Check::not_carried_out(&id, &source.name, error),
    };
    if signals.first.is_some() {
        return Ok(signals.exit_code());
    }
    if !globals.json {
        output::print(&check);
    }
    let report = Report::new(vec![check]);
    let json = json!({
        "outcome": report.outcome,
        "failure": findings.failure,
        "checks": report.checks,
    });
    let json = globals.json.then(|| json.to_string());
    Ok(teardowns.exit_code(args.report.finish(&report, json)?))
}
