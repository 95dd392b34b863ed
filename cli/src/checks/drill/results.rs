//! `drill report`.

use std::path::PathBuf;

use anyhow::Result;
use setpiece_checks::input::read_source;
use setpiece_common::json;
use setpiece_drills::results::{Results, Summary, sum_up};

use crate::output;

const HEADER: [&str; 6] = [
    "DRILL",
    "REPAIRER",
    "PASSED",
    "NOT CARRIED OUT",
    "MEDIAN REPAIR",
    "FAILURES",
];

pub fn report(files: &[PathBuf], as_json: bool) -> Result<()> {
    let mut attempts = Vec::new();
    for file in files {
        let results: Results = read_source(file)?.json()?;
        attempts.extend(results.attempts);
    }
    let summaries = sum_up(&attempts);
    if as_json {
        output::print_exactly(json::text(&summaries));
        return Ok(());
    }
    let is_same_revision =
        |a: &Summary, b: &Summary| a.pack == b.pack && a.setpiece_version == b.setpiece_version;
    for revision in summaries.chunk_by(is_same_revision) {
        let pack = &revision[0].pack;
        output::print(format_args!(
            "Pack {} {} with the hash {:.12}, on Setpiece {}",
            pack.id, pack.version, pack.hash, revision[0].setpiece_version
        ));
        output::table(HEADER, revision.iter().map(row), "");
        output::print("");
    }
    Ok(())
}

fn row(summary: &Summary) -> [String; 6] {
    let median = match summary.median_repair_seconds {
        Some(seconds) => format!("{seconds:.1} s"),
        None => String::new(),
    };
    let categories: Vec<_> = summary
        .categories
        .iter()
        .map(|(category, times)| format!("{category} ({times})"))
        .collect();
    [
        summary.drill.clone(),
        summary.repairer.clone(),
        format!("{} of {}", summary.passed, summary.passed + summary.failed),
        summary.not_carried_out.to_string(),
        median,
        categories.join(", "),
    ]
}
