//! The commands for checks, and what they share: reading files, borrowing instances, and reporting.

pub mod borrow;
pub mod contract;
pub mod drill;
pub mod mcp;
pub mod story;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use setpiece_checks::playbook::Playbook;
use setpiece_checks::report::{Check, Report};
use setpiece_checks::source::{self, Source};
use setpiece_contracts::openapi::Document;

use crate::exit::Code;
use crate::output;

#[derive(clap::Args)]
pub struct ReportArgs {
    /// Also write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl ReportArgs {
    /// Prints what is left to print once each check has been shown, and gives the exit code.
    pub fn finish(&self, checks: Vec<Check>, as_json: bool) -> Result<Code> {
        let report = Report::new(checks);
        self.finish_with(&report, as_json.then(|| setpiece_core::json::text(&report)))
    }

    /// For a kind of check that has JSON of its own.
    pub fn finish_with(&self, report: &Report, json: Option<String>) -> Result<Code> {
        match json {
            Some(json) => output::print_exactly(json),
            None => output::print(report.summary()),
        }
        if let Some(path) = &self.junit {
            write_report(path, &report.junit())?;
        }
        Ok(report.exit_code())
    }
}

/// Written in place, since it may be a device such as /dev/stdout.
pub fn write_report(path: &Path, text: &str) -> Result<()> {
    let written = path
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// With `--json`, a `check` that fails still prints JSON.
pub fn print_problems(error: &anyhow::Error, as_json: bool) {
    if let Some(invalid) = error.downcast_ref::<source::Invalid>().filter(|_| as_json) {
        output::print_exactly(serde_json::json!({ "ok": false, "problems": invalid.0 }));
    }
}

pub fn read_source(path: &Path) -> Result<Source> {
    Ok(try_source(path)??)
}

/// The inner error is in the file's content, and can be told with the problems of other files.
pub fn try_source(path: &Path) -> Result<Result<Source, source::Invalid>> {
    let name = if path == "-" {
        "(input)".into()
    } else {
        path.display().to_string()
    };
    Ok(Source::decode(
        name,
        &setpiece_client::read_file(path, source::FILE_BYTES)?,
    ))
}

/// The files that were named, with each folder replaced by the files in it whose names end like this.
pub fn expand(paths: &[PathBuf], endings: &[&str]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let entries = std::fs::read_dir(path)
            .and_then(Iterator::collect::<std::io::Result<Vec<_>>>)
            .with_context(|| format!("cannot read {}", path.display()))?;
        // A link to a folder is not followed, since it may lead in a circle.
        let is_wanted = |entry: &&std::fs::DirEntry| {
            entry.file_type().is_ok_and(|kind| kind.is_dir())
                || endings.iter().any(|ending| {
                    entry
                        .file_name()
                        .to_string_lossy()
                        .to_lowercase()
                        .ends_with(ending)
                })
        };
        let mut inside: Vec<_> = entries
            .iter()
            .filter(is_wanted)
            .map(std::fs::DirEntry::path)
            .collect();
        inside.sort();
        files.extend(expand(&inside, endings)?);
    }
    Ok(files)
}

pub async fn document(spec: &str) -> Result<Document> {
    let source = match spec.parse::<url::Url>() {
        Ok(url) if matches!(url.scheme(), "http" | "https") => {
            let shown = setpiece_core::endpoint::shown(&url);
            Source::decode(
                &shown,
                &Document::download(url)
                    .await
                    .map_err(|cause| anyhow!("cannot download {shown}: {cause}"))?,
            )?
        }
        _ => read_source(Path::new(spec))?,
    };
    Ok(Document::parse(&source)?)
}

/// The guide is a comment, so that the output can be saved as the contract.
pub fn print_playbook(playbook: &Playbook) {
    output::print(format_args!("# {}\n#", playbook.title));
    playbook
        .steps
        .iter()
        .zip(1..)
        .for_each(|(step, number)| output::print(format_args!("# {number}. {step}")));
    let parameters: Vec<_> = playbook
        .parameters
        .iter()
        .map(|(name, value)| format!("--set {name}={value}"))
        .collect();
    output::print(format_args!("#\n# Made with {}", parameters.join(" ")));
    playbook
        .artifact_template
        .iter()
        .for_each(|template| output::print(template.trim_end()));
}
