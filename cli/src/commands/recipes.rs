//! `recipes`.

use std::path::Path;

use anyhow::{Context as _, Result};
use serde_json::{Value, json};
use setpiece_client::{read_file, read_recipe_file};
use setpiece_core::limits;
use setpiece_core::recipe::RecipeFile;
use setpiece_queue::use_cases::recipes::Upload;
use uuid::Uuid;

use crate::context::Context;
use crate::exit::{self, Code};
use crate::globals::Globals;
use crate::output::{self, count};

pub fn check(globals: &Globals, path: &Path) -> Result<Code> {
    let file = match read_recipe_file(path) {
        Ok(file) => file,
        Err(error) => {
            if globals.json {
                print_problems_as_json(&error);
            }
            return Err(error.into());
        }
    };
    if globals.json {
        output::print_exactly(summary_as_json(&file));
    } else {
        print_summary(&file);
    }
    Ok(exit::DONE)
}

fn print_problems_as_json(error: &setpiece_client::Error) {
    if let setpiece_client::Error::InvalidRecipeFile { cause, .. } = error
        && let setpiece_core::Error::Recipes(problems) = cause
    {
        output::print_exactly(json!({ "ok": false, "problems": problems }));
    }
}

fn summary_as_json(file: &RecipeFile) -> Value {
    let mut scenarios = Vec::new();
    for recipe in &file.recipes {
        scenarios.push(json!({ "name": recipe.name, "records": recipe.records }));
    }
    let structure = file.structure();
    json!({
        "ok": true,
        "scenarios": scenarios,
        "structure": structure,
        "fingerprint": structure.fingerprint(),
        "warnings": file.warnings,
    })
}

fn print_summary(file: &RecipeFile) {
    for warning in &file.warnings {
        output::warn(warning);
    }
    let mut rows = Vec::new();
    for recipe in &file.recipes {
        let models: Vec<String> = recipe.structure.models.keys().cloned().collect();
        rows.push([
            recipe.name.clone(),
            recipe.records.to_string(),
            models.join(", "),
        ]);
    }
    output::table(["SCENARIO", "RECORDS", "MODELS"], rows, "");
    output::print(format_args!(
        "The file is valid. Its structure's fingerprint is {}.",
        file.structure().fingerprint()
    ));
}

pub fn resolve(path: &Path, scenario: &str, id: Option<Uuid>) -> Result<Code> {
    let file = read_recipe_file(path)?;
    let recipe = file.recipe(scenario)?;
    let values = recipe.values(id.unwrap_or_else(Uuid::new_v4));
    output::print_exactly(recipe.payload(&values));
    Ok(exit::DONE)
}

pub async fn push(context: &Context, path: &Path, snapshot: Option<String>) -> Result<Code> {
    let file_name = || path.display().to_string();
    let bytes = read_file(path, limits::FILE_BYTES)?;
    // A server checks the file again, but it should not be sent what is sure to be refused.
    if !context.client.is_embedded() {
        RecipeFile::parse(&bytes).with_context(file_name)?;
    }
    let app = context.app().await?;
    let upload = context
        .client
        .post(&[&"apps", &app, &"recipes"])
        .query("snapshot", snapshot)
        .json_bytes(bytes)
        .send()
        .await
        .with_context(file_name)?;
    context.show(&upload, print_upload);
    Ok(exit::DONE)
}

fn print_upload(upload: &Upload) {
    for warning in &upload.warnings {
        output::warn(warning);
    }
    let scenarios = upload.scenarios.iter();
    let names: Vec<&str> = scenarios.map(|scenario| scenario.name.as_str()).collect();
    output::print(format_args!(
        "The snapshot `{}` has {}: {}.",
        upload.snapshot,
        count(upload.scenario_count, "scenario"),
        names.join(", ")
    ));
    output::labelled_lines("Disabled", &upload.disabled);
    output::labelled_lines("Breaking", &upload.changes.breaking_changes);
}
