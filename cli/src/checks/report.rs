//! The end of a run of checks: its summary, its JUnit file and its exit code.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use setpiece_checks::report::Report;

use crate::exit::Code;
use crate::output;

#[derive(clap::Args)]
pub struct ReportArgs {
    /// Also write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl ReportArgs {
    /// Prints `json`, or with none the summary, and gives the exit code.
    pub fn finish(&self, report: &Report, json: Option<String>) -> Result<Code> {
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

/// Writes in place, since the path may be a device such as /dev/stdout.
pub fn write_report(path: &Path, text: &str) -> Result<()> {
    let context = || format!("cannot write {}", path.display());
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).with_context(context)?;
    }
    std::fs::write(path, text).with_context(context)
}
