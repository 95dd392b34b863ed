//! `contract check` and `save`. Neither sends anything to the app.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use setpiece_checks::input::read_source;
use setpiece_client::repository_root;
use setpiece_contracts::folder::{self, IfTaken};
use setpiece_contracts::{Contract, RunWith};

use crate::checks::errors::print_problems;
use crate::output::{self, count};

/// The contracts that the arguments name, or the problems of all of them.
pub fn load(paths: &[PathBuf], scenario: Option<&str>) -> Result<Vec<Contract>> {
    let run_with = match scenario {
        Some(_) => RunWith::Scenario,
        None => RunWith::NoScenario,
    };
    Ok(folder::load(&repository_root()?, paths, run_with)?)
}

pub fn check(paths: &[PathBuf], scenario: Option<&str>, as_json: bool) -> Result<()> {
    let contracts = load(paths, scenario).inspect_err(|error| print_problems(error, as_json))?;
    let warnings: Vec<_> = contracts.iter().flat_map(|it| &it.warnings).collect();
    if as_json {
        let listed: Vec<_> = contracts
            .iter()
            .map(|it| json!({ "name": it.name, "file": it.file, "steps": it.step_count() }))
            .collect();
        output::print_exactly(json!({ "ok": true, "contracts": listed, "warnings": warnings }));
        return Ok(());
    }
    for warning in warnings {
        output::warn(warning);
    }
    for contract in &contracts {
        let Contract { name, file, .. } = contract;
        let steps = count(contract.step_count(), "step");
        output::print(format_args!("ok      {name} ({file}): {steps}"));
    }
    Ok(())
}

pub fn save(file: &Path, if_taken: IfTaken, as_json: bool) -> Result<()> {
    let source = read_source(file)?;
    let contract = setpiece_contracts::check(&source, RunWith::Scenario)?;
    for warning in &contract.warnings {
        output::warn(warning);
    }
    let path = folder::save(&repository_root()?, &contract, &source, if_taken)?;
    if as_json {
        output::print_exactly(json!({ "path": path }));
    } else {
        output::print(format_args!("Saved as {}.", path.display()));
    }
    Ok(())
}
