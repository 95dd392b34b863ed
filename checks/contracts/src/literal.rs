//! YAML that is meant as JSON: a body, or a value to compare with.

use setpiece_checks::value::Json;
use setpiece_checks::yaml::{At, Yaml};
use setpiece_common::text::shortened;

#[derive(Debug, thiserror::Error)]
#[error(
    "JSON has no number `{0}`; put it in quotes if it is text, or else write it with no `+`, `0x` or zero in front"
)]
pub(crate) struct AmbiguousNumber(String);

/// Either guess about `zip: 01234` would be wrong for someone, so such a number is refused.
pub(crate) fn json_literal(written: &At<Yaml>) -> Result<Json, AmbiguousNumber> {
    let mut ambiguous = None;
    written.each_node(&mut |node| {
        if ambiguous.is_none() && node.is_ambiguous_number() {
            ambiguous = node.text();
        }
    });
    match ambiguous {
        Some(text) => Err(AmbiguousNumber(shortened(text, 20))),
        None => Ok(written.to_json()),
    }
}
