//! `drill report`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use setpiece_checks::input::read_source;
use setpiece_common::json;
use setpiece_drills::page;
use setpiece_drills::results::Results;
use setpiece_drills::summary::{Summary, comparable, sum_up};

use crate::checks::report::write_report;
use crate::output;

pub fn report(files: &[PathBuf], html: Option<&Path>, as_json: bool) -> Result<()> {
    let mut attempts = Vec::new();
    for file in files {
        let results: Results = read_source(file)?.json()?;
        attempts.extend(results.attempts);
    }
    let summaries = sum_up(&attempts);
    if let Some(path) = html {
        write_report(path, &page::render(&summaries)?)?;
    }
    if as_json {
        output::print_exactly(json::text(&summaries));
        return Ok(());
    }
    let header = Summary::COLUMNS.map(str::to_uppercase);
    for group in comparable(&summaries) {
        output::print(group[0].heading());
        let header = header.each_ref().map(String::as_str);
        output::table(header, group.iter().map(Summary::cells), "");
        output::print("");
    }
    Ok(())
}
