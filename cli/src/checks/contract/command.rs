//! The subcommands of `contract`.

use std::path::PathBuf;

use anyhow::Result;
use setpiece_contracts::folder::IfTaken;

use super::{authoring, crawl, digest, run};
use crate::checks::{errors, playbook};
use crate::exit::{self, Code};
use crate::globals::Globals;
use crate::output;

#[derive(clap::Subcommand)]
pub enum ContractCommand {
    /// Run contracts. Exits with 1 if one fails, and with 3 if one could not be carried out
    Run(Box<run::RunArgs>),
    /// Report every problem in contracts, without sending anything
    Check {
        /// Files or folders. By default, the repository's `contracts` folder
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
        /// It will be run with this scenario, whose variables it may use
        #[arg(long, value_name = "NAME")]
        scenario: Option<String>,
    },
    /// List an OpenAPI document's operations, a page at a time
    Digest(digest::DigestArgs),
    /// Print a contract with one step for each operation of an OpenAPI document
    Scaffold(digest::SpecArgs),
    /// List an app's pages in a browser, with a selector for each link, form, field and button
    Crawl(Box<crawl::CrawlArgs>),
    /// Check a contract, and copy it into the repository's `contracts` folder
    Save {
        file: PathBuf,
        /// Replace a different contract of the same name
        #[arg(long)]
        force: bool,
    },
    /// List the guided templates, or print one
    Playbook {
        id: Option<String>,
        /// Find one by what you want to do
        #[arg(long, conflicts_with = "id")]
        intent: Option<String>,
        /// Fill in a parameter
        #[arg(long, value_name = "NAME=VALUE", requires = "id")]
        set: Vec<String>,
    },
    /// Print the JSON Schema of a contract, for editors
    Schema,
}

pub async fn contract(command: ContractCommand, globals: &Globals) -> Result<Code> {
    dispatch(command, globals).await.map_err(errors::classify)
}

async fn dispatch(command: ContractCommand, globals: &Globals) -> Result<Code> {
    let as_json = globals.json;
    match command {
        ContractCommand::Run(args) => return run::run(*args, globals).await,
        ContractCommand::Crawl(args) => return crawl::crawl(*args, globals).await,
        ContractCommand::Check { files, scenario } => {
            authoring::check(&files, scenario.as_deref(), as_json)?
        }
        ContractCommand::Digest(args) => digest::digest(&args, as_json).await?,
        ContractCommand::Scaffold(args) => digest::scaffold(&args, as_json).await?,
        ContractCommand::Save { file, force } => {
            let if_taken = if force {
                IfTaken::Replace
            } else {
                IfTaken::Refuse
            };
            authoring::save(&file, if_taken, as_json)?;
        }
        ContractCommand::Playbook { id, intent, set } => match id {
            Some(id) => playbook::show(&id, &set, as_json)?,
            None => playbook::list(&intent.unwrap_or_default(), as_json),
        },
        ContractCommand::Schema => {
            output::print_exactly(format_args!("{:#}", setpiece_contracts::json_schema()))
        }
    }
    Ok(exit::DONE)
}
