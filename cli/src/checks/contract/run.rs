//! `contract run`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use futures_util::{StreamExt, stream};
use setpiece_checks::http::{Actor, parse_base_url};
use setpiece_checks::report::Check;
use setpiece_contracts::{Cast, Contract, NOBODY};
use setpiece_core::queue::Role;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::checks::ReportArgs;
use crate::checks::borrow::{BorrowArgs, Loans, fixed_login};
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
    /// How many files run at once
    #[arg(long, short, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    borrow: BorrowArgs,
}

impl RunArgs {
    fn lead_tag<'a>(&'a self, contract: &'a Contract) -> Option<&'a str> {
        self.borrow.scenario.as_deref().or(contract
            .credential_tag
            .as_deref()
            .filter(|tag| *tag != NOBODY))
    }

    /// Every actor of the contract, the lead first.
    fn tags<'a>(&'a self, contract: &'a Contract) -> Vec<&'a str> {
        let lead = self.lead_tag(contract);
        lead.into_iter()
            .chain(
                contract
                    .step_tags()
                    .difference(&BTreeSet::from_iter(lead))
                    .copied(),
            )
            .collect()
    }

    fn given(&self, tag: &str) -> Option<Actor> {
        fixed_login(tag).filter(|_| self.borrow.scenario.as_deref() != Some(tag))
    }

    fn borrows(&self, contract: &Contract) -> bool {
        self.tags(contract)
            .into_iter()
            .any(|tag| self.given(tag).is_none())
    }
}

pub async fn run(args: RunArgs, globals: &Globals) -> Result<Code> {
    let contracts = super::load(&args.files, args.borrow.scenario.is_some())?;
    if let Some(lost) = contracts.iter().find(|contract| {
        args.base_url.is_none() && contract.base_url.is_none() && !args.borrows(contract)
    }) {
        return Err(usage(format!(
            "{} has no `baseUrl`; give `--base-url`",
            lost.file
        )));
    }
    let mut signals = Signals::catch()?;
    let run_all = async |context: Option<&Context>, signals: &mut Signals| {
        let stop = CancellationToken::new();
        let forks: Vec<_> = contracts
            .iter()
            .map(|contract| (contract, signals.fork()))
            .collect();
        let runs = stream::iter(forks)
            .map(|(contract, signals)| run_one(contract, &args, context, signals, &stop))
            .buffer_unordered(args.jobs.into());
        let shown = runs.inspect(|check| {
            if !globals.json {
                output::print(check)
            }
        });
        let mut checks = signals.cancelling(&stop, shown.collect::<Vec<_>>()).await;
        checks.sort_by(|a, b| a.file.cmp(&b.file));
        checks
    };
    let checks = if contracts.iter().any(|contract| args.borrows(contract)) {
        let checks = globals
            .connect(Role::Command, async |context| {
                Ok(run_all(Some(context), &mut signals).await)
            })
            .await;
        checks.unwrap_or_else(|error| {
            output::note(format_args!("error: {error}"));
            contracts
                .iter()
                .map(|contract| Check::not_carried_out(&contract.name, &contract.file, &error))
                .collect()
        })
    } else {
        run_all(None, &mut signals).await
    };
    let code = args.report.finish(checks, globals.json)?;
    Ok(if signals.first.is_some() {
        signals.exit_code()
    } else {
        code
    })
}

async fn run_one(
    contract: &Contract,
    args: &RunArgs,
    context: Option<&Context>,
    signals: Signals,
    stop: &CancellationToken,
) -> Check {
    let mut loans = context
        .map(|context| Loans::new(context, &args.borrow, contract.app_tag.as_deref(), signals));
    let attempt = async {
        anyhow::ensure!(!stop.is_cancelled(), "interrupted");
        let mut cast = Cast::default();
        for tag in args.tags(contract) {
            let actor = match (args.given(tag), &mut loans) {
                (None, Some(loans)) => loans
                    .borrow(tag)
                    .await
                    .map_err(|error| anyhow!("no instance of `{tag}`: {error:#}"))?,
                (given, _) => given.unwrap_or_default(),
            };
            if Some(tag) == args.lead_tag(contract) {
                cast.lead = actor;
            } else {
                cast.others.insert(tag.to_owned(), actor);
            }
        }
        let base_url = match (args.base_url.clone().or(contract.base_url.clone()), &loans) {
            (None, Some(loans)) => loans.origin().await?,
            (given, _) => given,
        };
        Ok(contract
            .run(
                &base_url.ok_or_else(|| anyhow!("there is no base URL; give `--base-url`"))?,
                &cast,
                stop,
            )
            .await)
    };
    let check = attempt
        .await
        .unwrap_or_else(|error| Check::not_carried_out(&contract.name, &contract.file, error));
    if let Some(loans) = loans {
        loans.give_back().await;
    }
    check
}
