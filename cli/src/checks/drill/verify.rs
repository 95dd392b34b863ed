//! `drill verify`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use serde_json::json;
use setpiece_checks::files::write_whole;
use setpiece_checks::http::{Actor, parse_base_url};
use setpiece_checks::input::read_source;
use setpiece_checks::report::{Check, Report};
use setpiece_checks::source::Source;
use setpiece_common::json;
use setpiece_drills::findings::{Findings, Phase};
use setpiece_drills::hooks::Hooks;
use setpiece_drills::manifest::Manifest;
use setpiece_drills::step::RecordedIds;
use setpiece_drills::verifier::Verifier;
use setpiece_drills::{HOOKS_FILE, MANIFEST};
use url::Url;

use crate::checks::instances::{InstanceArgs, Teardowns};
use crate::checks::report::ReportArgs;
use crate::exit::{Code, usage};
use crate::globals::Globals;
use crate::output;
use crate::signals::Signals;

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// A scenario.toml or a scenario.conf, or its folder
    file: PathBuf,
    #[arg(long, value_name = "URL", value_parser = parse_base_url)]
    base_url: Url,
    /// preflight, immediate, service_restart or host_reboot
    #[arg(long)]
    phase: Phase,
    /// Where recorded ids are kept between phases. By default, .drill-state.DRILL.json. For a scenario.conf it is a folder, .drill-state.DRILL
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    instances: InstanceArgs,
}

/// The two formats that a verifier may be written in.
enum Format {
    Steps(Box<Manifest>),
    Hooks(Hooks),
}

impl Format {
    fn read(source: &Source, file: &Path) -> Result<Self> {
        if file.extension().is_some_and(|ending| ending == "conf") {
            return Ok(Self::Hooks(Hooks::read(
                source,
                file.parent().unwrap_or(file),
            )?));
        }
        let manifest = Manifest::read(source)?;
        if manifest.has_local_steps() {
            return Err(usage(format!(
                "{} has steps that name a service or run a command, and there is only a base URL here",
                source.name
            )));
        }
        if !manifest.scenario.protected.is_empty() {
            output::warn(
                "the `protected` files are not checked, since there is only a base URL here",
            );
        }
        Ok(Self::Steps(Box::new(manifest)))
    }
}

pub async fn verify(args: VerifyArgs, globals: &Globals) -> Result<Code> {
    let file = verifier_file(&args.file);
    let source = read_source(&file)?;
    let absolute = std::path::absolute(&file)?;
    let format = Format::read(&source, &absolute)?;
    let folder_name = absolute.parent().and_then(Path::file_name);
    let id = folder_name.unwrap_or_default().to_string_lossy();

    let state = args.state.clone().unwrap_or_else(|| match format {
        Format::Steps(_) => format!(".drill-state.{id}.json").into(),
        Format::Hooks(_) => format!(".drill-state.{id}").into(),
    });
    let mut recorded = RecordedIds::new();
    if matches!(format, Format::Steps(_)) && args.phase != Phase::Preflight && state.exists() {
        recorded = read_source(&state)?.json()?;
    }
    setpiece_queue::process::allow_many_sockets();

    let mut signals = Signals::catch()?;
    let mut findings = Findings::default();
    let started = Instant::now();
    let run = async |actor: Actor, signals: &mut Signals| match &format {
        Format::Steps(manifest) => {
            let mut verifier = Verifier::new(manifest, args.base_url.clone(), [], &actor, recorded);
            let verifying = verifier.run(args.phase, &mut findings);
            signals.unless_interrupted(verifying).await;
            write_whole(&state, json::text(&verifier.into_recorded()))
        }
        Format::Hooks(hooks) => {
            let verifying = hooks.run(args.phase, &args.base_url, &state, &mut findings);
            signals.unless_interrupted(verifying).await;
            Ok(())
        }
    };
    let teardowns = Teardowns::default();
    let verifying = args
        .instances
        .with_actor(globals, &teardowns, &mut signals, run);
    let check = match verifying.await {
        Ok(stored) => {
            stored?;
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

/// In a folder that has both files, the newer format counts.
fn verifier_file(named: &Path) -> PathBuf {
    if !named.is_dir() {
        named.to_owned()
    } else if named.join(HOOKS_FILE).exists() && !named.join(MANIFEST).exists() {
        named.join(HOOKS_FILE)
    } else {
        named.join(MANIFEST)
    }
}
