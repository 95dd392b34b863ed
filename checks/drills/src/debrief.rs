//! What a player is told at the end.

use std::time::Duration;

use crate::drill::Drill;
use crate::results::Attempt;

/// It gives the answer away, so there is none unless the player has had the drill and been judged.
pub fn debrief(drill: &Drill, attempt: &Attempt) -> Option<String> {
    let faults = drill.faults();
    let fault = faults
        .iter()
        .find(|it| Some(&it.name) == attempt.fault.as_ref())?;
    let time = Duration::from_secs(attempt.repair_seconds?.round() as u64);
    let verdict = match &attempt.failure {
        None => "Your repair passed.".to_owned(),
        Some(failure) => format!(
            "Your repair failed in the phase {}, as {}.",
            failure.phase, failure.category
        ),
    };

    let mut parts = vec![format!(
        "Debrief: {}\n{verdict} Time: {}. Hints: {} of {}. Checks: {}.",
        drill.title(),
        humantime::format_duration(time),
        attempt.hints_used,
        fault.hints.len(),
        attempt.checks_used,
    )];
    if faults.len() > 1 {
        parts.push(format!(
            "Of {} possible causes, yours was {}.",
            faults.len(),
            fault.name
        ));
    }
    if attempt.diff.is_empty() {
        parts.push("You changed no file.".into());
    } else {
        parts.push(section("What changed", attempt.diff.lines()));
    }
    if let Some(script) = drill.copy.file(&fault.solve) {
        let script = String::from_utf8_lossy(script);
        let is_preamble = |line: &str| line.starts_with("#!") || line.starts_with("set -");
        parts.push(section(
            "The reference repair",
            script.lines().filter(|line| !is_preamble(line)),
        ));
    }
    if let Some(meta) = &drill.meta
        && !meta.learning_objectives.is_empty()
    {
        parts.push(section(
            "To remember",
            meta.learning_objectives.iter().map(String::as_str),
        ));
    }
    Some(parts.join("\n\n"))
}

fn section<'a>(title: &str, lines: impl Iterator<Item = &'a str>) -> String {
    let mut text = format!("{title}:");
    for line in lines {
        text += &format!("\n  {line}");
    }
    text
}
