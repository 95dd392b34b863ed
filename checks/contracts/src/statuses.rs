//! Reads a step's `expect`: the statuses that its answer may have.

use std::ops::RangeInclusive;

use setpiece_checks::value::Json;

#[derive(Debug, thiserror::Error)]
#[error("`expect` takes statuses such as 200 or 4xx, not {0}")]
pub(crate) struct NotAStatus(String);

pub(crate) fn parse_statuses(written: &Json) -> Result<Vec<RangeInclusive<u16>>, NotAStatus> {
    match written {
        Json::Array(list) if !list.is_empty() => list.iter().map(parse_status).collect(),
        other => Ok(vec![parse_status(other)?]),
    }
}

/// Reads `404` as that status alone, and `4xx` as 400 to 499.
fn parse_status(written: &Json) -> Result<RangeInclusive<u16>, NotAStatus> {
    let text = written.plain().trim().to_ascii_lowercase();
    if let Some(class) = text.strip_suffix("xx")
        && let Ok(class @ 1..=5) = class.parse::<u16>()
    {
        return Ok(class * 100..=class * 100 + 99);
    }
    match text.parse() {
        Ok(status @ 100..=599) => Ok(status..=status),
        _ => Err(NotAStatus(written.to_string())),
    }
}
