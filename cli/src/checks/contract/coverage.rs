//! What `contract run --openapi` adds to a report.

use serde::Serialize;
use setpiece_checks::report::{Check, Report};
use setpiece_contracts::openapi::Coverage;

use crate::output::{self, count};

/// `--json` has them all.
const MOST_SHOWN: usize = 50;

#[derive(Serialize)]
pub struct ReportWithCoverage<'a> {
    #[serde(flatten)]
    pub report: &'a Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<&'a Coverage>,
}

/// A run in which no request is in the document has checked nothing against it, and must not pass.
pub fn nothing_checked(coverage: &Coverage, spec: &str) -> Option<Check> {
    if coverage.covered_count > 0 || coverage.unlisted_steps.is_empty() {
        return None;
    }
    // A URL's query or login may be a secret.
    let file = if spec.contains("://") {
        "--openapi"
    } else {
        spec
    };
    let cause = "no request is for an operation of the document; check that the paths start as its server's does";
    Some(Check::not_carried_out("OpenAPI document", file, cause))
}

pub fn print(coverage: &Coverage) {
    let operations = count(coverage.operation_count, "operation");
    output::print(format_args!(
        "The contracts cover {} of {operations}.",
        coverage.covered_count
    ));
    print_list("No contract covers:", &coverage.uncovered);
    print_list(
        "These steps made requests that are not in the document:",
        &coverage.unlisted_steps,
    );
    print_list(
        "These patterns of the document could not be checked:",
        &coverage.unchecked_patterns,
    );
}

fn print_list(heading: &str, lines: &[String]) {
    if lines.is_empty() {
        return;
    }
    output::print(heading);
    for line in lines.iter().take(MOST_SHOWN) {
        output::print(format_args!("  {line}"));
    }
    if lines.len() > MOST_SHOWN {
        output::print(format_args!(
            "  and {} more, which --json lists",
            lines.len() - MOST_SHOWN
        ));
    }
}
