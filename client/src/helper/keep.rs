//! Whether the data of a test that has failed is kept, and for how long.

use std::time::Duration;

use setpiece_common::text::duration;
use setpiece_core::settings::variable;

use crate::lifetime::KEPT_BY_DEFAULT;

const VARIABLE: &str = "SETPIECE_KEEP_ON_FAILURE";

pub fn keep_on_failure() -> Result<Option<Duration>, String> {
    variable(VARIABLE).map_or(Ok(None), |text| parse(&text))
}

fn parse(text: &str) -> Result<Option<Duration>, String> {
    match text {
        "0" | "false" => Ok(None),
        "1" | "true" => Ok(duration(KEPT_BY_DEFAULT)),
        _ => match duration(text) {
            Some(ttl) if ttl.as_secs() > 0 => Ok(Some(ttl)),
            _ => Err(format!(
                "{VARIABLE} must be `true`, `false`, or a duration with its unit, such as 30m"
            )),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_a_switch_or_a_duration() {
        assert_eq!(parse("false"), Ok(None));
        assert_eq!(parse("1"), Ok(Some(Duration::from_secs(3600))));
        assert_eq!(parse("90s"), Ok(Some(Duration::from_secs(90))));
        for wrong in ["30", "0s", "for ever"] {
            assert!(parse(wrong).unwrap_err().starts_with(VARIABLE));
        }
    }
}
