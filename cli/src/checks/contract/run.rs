//! `contract run`.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use futures_util::{StreamExt, stream};
use setpiece_checks::http::{Actor, parse_base_url};
use setpiece_checks::report::{Check, Report};
use setpiece_common::json;
use setpiece_contracts::openapi::Conformance;
use setpiece_contracts::{Actors, Contract};
use setpiece_queue::Role;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::authoring::load;
use super::coverage::{self, ReportWithCoverage};
use crate::checks::instances::{HeldInstances, InstanceArgs, Teardowns, fixed_login};
use crate::checks::openapi::read_document;
use crate::checks::report::ReportArgs;
use crate::context::Context;
use crate::exit::{Code, usage};
use crate::globals::Globals;
use crate::output;
use crate::signals::Signals;

#[derive(clap::Args)]
pub struct RunArgs {
    /// Files or folders. By default, the repository's `contracts` folder
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where requests go. By default each file's `baseUrl`, or else the origin of its instance's SDK endpoint
    #[arg(long, value_name = "URL", value_parser = parse_base_url)]
    base_url: Option<Url>,
    /// Check each answer against this OpenAPI document, and list the operations that no contract covers
    #[arg(long, value_name = "SPEC")]
    openapi: Option<String>,
    /// How many files run at once
    #[arg(long, short, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    instances: InstanceArgs,
}

impl RunArgs {
    fn scenario(&self) -> Option<&str> {
        self.instances.scenario.as_deref()
    }

    /// The login that the environment gives for a tag. `--scenario` always gets an instance.
    fn given_login(&self, tag: &str) -> Option<Actor> {
        if self.scenario() == Some(tag) {
            return None;
        }
        fixed_login(tag)
    }

    fn needs_instance(&self, contract: &Contract) -> bool {
        let tags = contract.tags(self.scenario());
        tags.iter().any(|tag| self.given_login(tag).is_none())
    }

    fn given_base_url(&self, contract: &Contract) -> Option<Url> {
        self.base_url.clone().or(contract.base_url.clone())
    }
}

/// What all the contracts of a run share.
struct Run<'a> {
    args: &'a RunArgs,
    conformance: Option<Conformance<'a>>,
    teardowns: Teardowns,
    as_json: bool,
}

pub async fn run(args: RunArgs, globals: &Globals) -> Result<Code> {
    let contracts = load(&args.files, args.scenario())?;
    for contract in &contracts {
        if args.given_base_url(contract).is_none() && !args.needs_instance(contract) {
            return Err(usage(format!(
                "{} has no `baseUrl`; give `--base-url`",
                contract.file
            )));
        }
    }

    let document = match &args.openapi {
        Some(spec) => Some(read_document(spec).await?),
        None => None,
    };
    for warning in document.iter().flat_map(|document| document.warnings()) {
        output::warn(warning);
    }
    let run = Run {
        args: &args,
        conformance: document.as_ref().map(Conformance::new),
        teardowns: Teardowns::default(),
        as_json: globals.json,
    };

    let mut signals = Signals::catch()?;
    let mut checks = if contracts.iter().any(|it| args.needs_instance(it)) {
        let work =
            async |context: &Context| Ok(run.all(&contracts, Some(context), &mut signals).await);
        match globals.connect(Role::Command, work).await {
            Ok(checks) => checks,
            Err(error) => {
                output::note(format_args!("error: {error}"));
                let not_run = |it: &Contract| Check::not_carried_out(&it.name, &it.file, &error);
                contracts.iter().map(not_run).collect()
            }
        }
    } else {
        run.all(&contracts, None, &mut signals).await
    };

    let coverage = run.conformance.as_ref().map(Conformance::coverage);
    if let (Some(coverage), Some(spec)) = (&coverage, &args.openapi) {
        let failure = coverage::nothing_checked(coverage, spec);
        if !globals.json {
            coverage::print(coverage);
            if let Some(failure) = &failure {
                output::print(failure);
            }
        }
        checks.extend(failure);
    }
    let report = &Report::new(checks);
    let coverage = coverage.as_ref();
    let json = globals
        .json
        .then(|| json::text(&ReportWithCoverage { report, coverage }));
    let code = args.report.finish(report, json)?;
    if signals.first.is_some() {
        return Ok(signals.exit_code());
    }
    Ok(run.teardowns.exit_code(code))
}

impl Run<'_> {
    /// Prints each check as it ends, and gives them in the order of their files.
    async fn all(
        &self,
        contracts: &[Contract],
        context: Option<&Context>,
        signals: &mut Signals,
    ) -> Vec<Check> {
        let stop = CancellationToken::new();
        let mut runs = Vec::new();
        for contract in contracts {
            runs.push(self.one(contract, context, signals.fork(), &stop));
        }
        let collect = async {
            let mut checks = Vec::new();
            let mut ended = stream::iter(runs).buffer_unordered(self.args.jobs.into());
            while let Some(check) = ended.next().await {
                if !self.as_json {
                    output::print(&check);
                }
                checks.push(check);
            }
            checks
        };
        let mut checks = signals.cancelling(&stop, collect).await;
        checks.sort_by(|a, b| a.file.cmp(&b.file));
        checks
    }

    async fn one(
        &self,
        contract: &Contract,
        context: Option<&Context>,
        signals: Signals,
        stop: &CancellationToken,
    ) -> Check {
        let app = contract.app_tag.as_deref();
        let mut held =
            context.map(|context| HeldInstances::new(context, &self.args.instances, app, signals));
        let conformance = self.conformance.as_ref();
        let check = match set_up(contract, self.args, &mut held, stop).await {
            Ok((base_url, actors)) => contract.run(&base_url, &actors, conformance, stop).await,
            Err(error) => Check::not_carried_out(&contract.name, &contract.file, error),
        };
        if let Some(held) = held {
            held.release_all(&self.teardowns).await;
        }
        check
    }
}

/// Gets a login for each actor of the contract, and finds its base URL.
async fn set_up(
    contract: &Contract,
    args: &RunArgs,
    held: &mut Option<HeldInstances<'_>>,
    stop: &CancellationToken,
) -> Result<(Url, Actors)> {
    ensure!(!stop.is_cancelled(), "interrupted");
    if let Some(held) = held {
        held.base_url = args.given_base_url(contract);
    }
    let mut actors = Actors::default();
    for tag in contract.tags(args.scenario()) {
        let actor = match (args.given_login(tag), held.as_mut()) {
            (None, Some(held)) => held
                .acquire(tag)
                .await
                .map_err(|error| anyhow!("no instance of `{tag}`: {error:#}"))?,
            (given, _) => given.unwrap_or_default(),
        };
        if Some(tag) == contract.main_tag(args.scenario()) {
            actors.main = actor;
        } else {
            actors.others.insert(tag.to_owned(), actor);
        }
    }

    let mut base_url = args.given_base_url(contract);
    if base_url.is_none()
        && let Some(held) = held
    {
        base_url = held.base_url.clone();
    }
    let base_url = base_url.ok_or_else(|| anyhow!("there is no base URL; give `--base-url`"))?;
    Ok((base_url, actors))
}
