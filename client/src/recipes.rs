//! Reading recipes from a file or a folder, in YAML or JSON, so that each problem has its line.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use setpiece_checks::input::{files_named, read_source};
use setpiece_checks::source::{At, Invalid, Source};
use setpiece_checks::yaml::{self, Yaml};
use setpiece_core::error::RecipeProblem;
use setpiece_core::recipe::{Document, JsonPath, RecipeFile};

use crate::error::{Error, Result};

/// Reads and checks all the recipes of a file, or of a folder at any depth. `-` is standard input.
pub fn read_recipes(path: &Path) -> Result<RecipeFile> {
    let mut sources = Vec::new();
    let mut bytes = 0;
    for file in files_in(path)? {
        let source = read_source(&file)?;
        bytes += source.text.len();
        RecipeFile::check_length(bytes)?;
        sources.push(source);
    }
    let texts = Invalid::collect(sources.iter().map(as_json))?;
    let mut documents = Vec::new();
    for (source, json) in sources.iter().zip(&texts) {
        let name = Some(source.name.as_str());
        documents.push(Document { name, json });
    }
    match RecipeFile::parse_together(&documents) {
        Ok(mut file) => {
            add_lines(&mut file.warnings, &sources);
            Ok(file)
        }
        Err(setpiece_core::Error::Recipes(mut problems)) => {
            add_lines(&mut problems, &sources);
            Err(setpiece_core::Error::Recipes(problems).into())
        }
        Err(error) => Err(error.into()),
    }
}

fn files_in(path: &Path) -> Result<Vec<PathBuf>> {
    let mut files = files_named(&[path.to_owned()], &["yaml", "yml", "json"])?;
    // Editors and macOS leave hidden files beside the real ones.
    files.retain(|file| {
        let mut parts = file.strip_prefix(path).unwrap_or(file).iter();
        !parts.any(|part| part.as_encoded_bytes().starts_with(b"."))
    });
    if files.is_empty() {
        return Err(Error::EmptyRecipeFolder(path.to_owned()));
    }
    Ok(files)
}

fn as_json(source: &Source) -> Result<String, Invalid> {
    let name = source.name.to_lowercase();
    let has_yaml_name = name.ends_with(".yaml") || name.ends_with(".yml");
    if name.ends_with(".json")
        || (!has_yaml_name && source.text.trim_start().starts_with(['{', '[']))
    {
        // This reader names causes such as a comment or a Markdown fence, which the core's does not.
        source.json::<IgnoredAny>()?;
        return Ok(source.text.clone());
    }
    let tree: At<Yaml> = source.yaml()?;
    Invalid::if_any(source.cut_values(&[&tree]))?;
    Ok(tree.to_json().to_string())
}

/// JSON is YAML too, so one reader finds the lines in both.
fn add_lines(problems: &mut [RecipeProblem], sources: &[Source]) {
    for source in sources {
        let is_here = |problem: &RecipeProblem| problem.file.as_ref() == Some(&source.name);
        if !problems.iter().any(is_here) {
            continue;
        }
        let Ok(tree) = yaml::parse(&source.text) else {
            continue;
        };
        let mut lines = HashMap::new();
        note_lines(&tree, tree.line, &JsonPath::Root, &mut lines);
        for problem in problems.iter_mut().filter(|problem| is_here(problem)) {
            // What is missing has no line, so the line is that of the part around it.
            let line = problem
                .enclosing_paths()
                .find_map(|path| lines.get(path))
                .copied();
            problem.line = problem.line.or(line);
        }
    }
}

fn note_lines(node: &Yaml, line: u64, path: &JsonPath, lines: &mut HashMap<String, u64>) {
    lines.insert(path.to_string(), line);
    match node {
        Yaml::Map(entries) => {
            for (key, value) in entries {
                note_lines(value, key.line, &path.key(key), lines);
            }
        }
        Yaml::List(items) => {
            for (index, item) in items.iter().enumerate() {
                note_lines(item, item.line, &path.index(index), lines);
            }
        }
        Yaml::Plain(_) | Yaml::Quoted(_) => {}
    }
}
