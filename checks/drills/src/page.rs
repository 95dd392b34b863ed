//! Results as one HTML file, with no script and nothing to load.

use askama::Template;
use setpiece_checks::report::Outcome;

use crate::summary::{Summary, comparable};

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    groups: Vec<&'a [Summary<'a>]>,
}

pub fn render(summaries: &[Summary]) -> Result<String, askama::Error> {
    let groups = comparable(summaries);
    Page { groups }.render()
}

fn outcome_class(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Passed => "good",
        Outcome::Failed => "bad",
        Outcome::Error | Outcome::Skipped => "warn",
    }
}

fn diff_class(line: &str) -> &'static str {
    if line.starts_with("+++ b/") || line.starts_with("--- a/") {
        return "file";
    }
    match line.chars().next() {
        Some('+') => "good",
        Some('-') => "bad",
        Some('@' | '#') => "plain",
        _ => "context",
    }
}
