//! `contract`: writing contracts.

mod run;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use setpiece_checks::files::write_whole;
use setpiece_checks::playbook;
use setpiece_checks::source::Invalid;
use setpiece_contracts::Contract;
use setpiece_contracts::openapi::{Digest, Operation};
use setpiece_core::json;

use super::{document, expand, print_playbook, print_problems, read_source, try_source};
use crate::exit::{self, Code, usage};
use crate::globals::Globals;
use crate::output::{self, count};

const FOLDER: &str = "contracts";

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
    /// List an OpenAPI document's operations. With --json, also their examples, schemas and constraints
    Digest {
        /// A file or a URL: Swagger 2.0, or OpenAPI 3.0 or 3.1
        spec: String,
    },
    /// Print a contract with one step for each operation of an OpenAPI document
    Scaffold {
        /// A file or a URL
        spec: String,
    },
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
    let as_json = globals.json;
    match command {
        ContractCommand::Run(args) => return run::run(*args, globals).await,
        ContractCommand::Check { files, scenario } => check(&files, scenario.is_some(), as_json)?,
        ContractCommand::Digest { spec } => {
            let document = document(&spec).await?;
            if as_json {
                output::print_exactly(json::text(&document.digest()))
            } else {
                print_digest(&document.digest())
            }
        }
        ContractCommand::Scaffold { spec } => {
            let document = document(&spec).await?;
            let digest = document.digest();
            digest.warnings.iter().for_each(output::warn);
            output::print_exactly(if as_json {
                json!({ "yaml": digest.scaffold() }).to_string()
            } else {
                digest.scaffold().trim_end().to_owned()
            });
        }
        ContractCommand::Save { file, force } => {
            let path = save(&file, force)?;
            if as_json {
                output::print_exactly(json!({ "path": path }))
            } else {
                output::print(format_args!("Saved as {}.", path.display()))
            }
        }
        ContractCommand::Playbook {
            id: Some(id), set, ..
        } => {
            let given = set.iter().map(|pair| {
                pair.split_once('=')
                    .map(|(name, value)| (name.to_owned(), value.to_owned()))
            });
            let given = given
                .collect::<Option<Vec<_>>>()
                .ok_or_else(|| usage("`--set` takes NAME=VALUE"))?;
            let playbook = playbook::get(&id)
                .and_then(|playbook| playbook.instantiate(given))
                .map_err(usage)?;
            if as_json {
                output::print_exactly(json::text(&playbook))
            } else {
                print_playbook(&playbook)
            }
        }
        ContractCommand::Playbook { intent, .. } => {
            let found = playbook::find(&intent.unwrap_or_default());
            if as_json {
                output::print_exactly(
                    found
                        .iter()
                        .map(|it| json!({ "id": it.id, "title": it.title }))
                        .collect::<serde_json::Value>(),
                );
            } else {
                output::table(
                    ["ID", "WHAT FOR"],
                    found.into_iter().map(|it| [it.id, it.title]),
                    "",
                );
            }
        }
        ContractCommand::Schema => {
            output::print_exactly(format_args!("{:#}", setpiece_contracts::json_schema()))
        }
    }
    Ok(exit::DONE)
}

/// All the contracts, or the problems of all.
fn load(paths: &[PathBuf], has_scenario: bool) -> Result<Vec<Contract>> {
    let default = [setpiece_client::repository_root()?.join(FOLDER)];
    let files = expand(
        if paths.is_empty() && default[0].is_dir() {
            &default
        } else {
            paths
        },
        &[".yaml", ".yml"],
    )?;
    if files.is_empty() {
        return Err(usage(format!(
            "there is no contract to read; name files, or save some into `{FOLDER}` with `setpiece contract save`"
        )));
    }
    let sources = files
        .iter()
        .map(|file| try_source(file))
        .collect::<Result<Vec<_>>>()?;
    Ok(Invalid::collect(sources.into_iter().map(|source| {
        setpiece_contracts::check(&source?, has_scenario)
    }))?)
}

fn check(paths: &[PathBuf], has_scenario: bool, as_json: bool) -> Result<()> {
    let contracts =
        load(paths, has_scenario).inspect_err(|error| print_problems(error, as_json))?;
    let warnings: Vec<_> = contracts
        .iter()
        .flat_map(|contract| &contract.warnings)
        .collect();
    if as_json {
        let listed: Vec<_> = contracts
            .iter()
            .map(|it| json!({ "name": it.name, "file": it.file, "steps": it.step_count() }))
            .collect();
        output::print_exactly(json!({ "ok": true, "contracts": listed, "warnings": warnings }));
    } else {
        warnings.into_iter().for_each(output::warn);
        contracts.iter().for_each(|it| {
            output::print(format_args!(
                "ok      {} ({}): {}",
                it.name,
                it.file,
                count(it.step_count(), "step")
            ))
        });
    }
    Ok(())
}

fn save(file: &Path, force: bool) -> Result<PathBuf> {
    let source = read_source(file)?;
    let contract = setpiece_contracts::check(&source, true)?;
    contract.warnings.iter().for_each(output::warn);
    let words: Vec<_> = contract
        .name
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        return Err(usage(
            "the contract's `name` needs a letter or a digit, since it names the file",
        ));
    }
    let folder = setpiece_client::repository_root()?.join(FOLDER);
    let path = folder.join(
        words
            .join("-")
            .to_lowercase()
            .chars()
            .take(60)
            .collect::<String>()
            + ".yaml",
    );
    if !force && path.exists() && read_source(&path).map_or(true, |saved| saved.text != source.text)
    {
        return Err(usage(format!(
            "{} holds another contract; give this one another `name`, or replace that with `--force`",
            path.display()
        )));
    }
    write_whole(&path, &source.text)?;
    Ok(path)
}

fn print_digest(digest: &Digest) {
    digest.warnings.iter().for_each(output::warn);
    output::print(format_args!(
        "{} (OpenAPI {}): {}",
        digest.title,
        digest.openapi,
        count(digest.operation_count, "operation")
    ));
    for Operation {
        method,
        path,
        summary,
        operation_id,
        responses,
        ..
    } in &digest.operations
    {
        let statuses = responses.keys().copied().collect::<Vec<_>>().join(" ");
        output::print(format_args!(
            "{method:<8}{path}  [{statuses}]  {}",
            summary
                .or(*operation_id)
                .unwrap_or_default()
                .replace('\n', " ")
        ));
    }
}
