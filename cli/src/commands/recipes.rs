//! `recipes`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use setpiece_checks::input::ReadError;
use setpiece_checks::source::Problem;
use setpiece_client::{Project, project_recipes, read_recipes};
use setpiece_core::Timestamp;
use setpiece_core::recipe::{self, RecipeFile};
use setpiece_queue::Role;
use setpiece_queue::use_cases::recipes::Upload;
use uuid::Uuid;

use crate::args::{RecipesCommand, VariableArgs};
use crate::context::Context;
use crate::exit::{self, Code};
use crate::globals::Globals;
use crate::input;
use crate::output::{self, count};

pub async fn recipes(command: RecipesCommand, globals: &Globals) -> Result<Code> {
    match command {
        RecipesCommand::Check { path } => check(globals, path),
        RecipesCommand::Schema => {
            output::print_exactly(recipe::JSON_SCHEMA.trim_end());
            Ok(exit::DONE)
        }
        RecipesCommand::Resolve {
            path,
            scenario,
            variables,
            id,
        } => resolve(&read(path)?, &scenario, &variables, id),
        RecipesCommand::Push { path, snapshot } => {
            let file = read(path)?;
            let push = async |context: &Context| push(context, &file, snapshot).await;
            globals.connect(Role::Command, push).await
        }
    }
}

fn read(path: Option<PathBuf>) -> setpiece_client::Result<RecipeFile> {
    match path {
        Some(path) => read_recipes(&path),
        None => read_recipes(&project_recipes(&Project::find()?)?),
    }
}

fn check(globals: &Globals, path: Option<PathBuf>) -> Result<Code> {
    let file = match read(path) {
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
    let problems = match error {
        setpiece_client::Error::Core(setpiece_core::Error::Recipes(problems)) => json!(problems),
        setpiece_client::Error::File(ReadError::Invalid(invalid)) => {
            let of_whole_file = |it: &Problem| json!({ "path": "$", "message": it.message, "file": it.file, "line": it.line });
            invalid.0.iter().map(of_whole_file).collect()
        }
        _ => return,
    };
    output::print_exactly(json!({ "ok": false, "problems": problems }));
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

fn resolve(
    file: &RecipeFile,
    scenario: &str,
    variables: &VariableArgs,
    id: Option<Uuid>,
) -> Result<Code> {
    let mut recipe = file.recipe(scenario)?.clone();
    let variables = input::variables(variables)?;
    if !variables.is_empty() {
        recipe = recipe.with_overrides(&variables)?.into();
    }
    let now = Timestamp::from_millis(chrono::Utc::now().timestamp_millis());
    let values = recipe.values(id.unwrap_or_else(Uuid::new_v4), now);
    output::print_exactly(recipe.payload(&values));
    Ok(exit::DONE)
}

async fn push(context: &Context, file: &RecipeFile, snapshot: Option<String>) -> Result<Code> {
    let app = context.app().await?;
    let upload = context
        .client
        .post(&[&"apps", &app, &"recipes"])
        .query("snapshot", snapshot)
        .json_bytes(file.to_json().into_bytes())
        .send()
        .await?;
    context.show(&upload, |upload| print_upload(file, upload));
    Ok(exit::DONE)
}

fn print_upload(file: &RecipeFile, upload: &Upload) {
    for warning in &file.warnings {
        output::warn(warning);
    }
    // The server repeats those with a JSON path, but cannot know their files and lines.
    for warning in upload.warnings.iter().filter(|it| !it.starts_with('$')) {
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
