//! From the validator's tree of errors to one sentence.

use boon::{ErrorKind, ValidationError};
use serde_json::Number;
use setpiece_common::text::shortened;

/// Where the value breaks the schema, and how. `None` if the validator was only misled by rounding.
pub(super) fn describe_fault(error: &ValidationError) -> Option<String> {
    let cause = deepest_cause(error)?;
    let place = match cause.instance_location.to_string() {
        pointer if pointer.is_empty() => "its top".to_owned(),
        pointer => pointer,
    };
    // The library's words for these repeat the value, which may be a secret.
    let how = match &cause.kind {
        ErrorKind::Pattern { .. } => "the text does not match its `pattern`".into(),
        ErrorKind::Minimum { want, .. } => format!("must be >= {want}"),
        ErrorKind::Maximum { want, .. } => format!("must be <= {want}"),
        ErrorKind::ExclusiveMinimum { want, .. } => format!("must be > {want}"),
        ErrorKind::ExclusiveMaximum { want, .. } => format!("must be < {want}"),
        ErrorKind::MultipleOf { want, .. } => format!("must be a multiple of {want}"),
        other => other.to_string(),
    };
    Some(shortened(&format!("at {place}: {how}"), 500))
}

/// Of several alternatives that all fail, the one that got furthest is probably the one that was meant.
fn deepest_cause<'e, 's, 'v>(
    error: &'e ValidationError<'s, 'v>,
) -> Option<&'e ValidationError<'s, 'v>> {
    if let ErrorKind::MultipleOf { got, want } = &error.kind
        && is_multiple(got, want)
    {
        return None;
    }
    if error.causes.is_empty() {
        return Some(error);
    }
    let causes: Vec<_> = error
        .causes
        .iter()
        .rev()
        .filter_map(deepest_cause)
        .collect();
    let needs_just_one = matches!(error.kind, ErrorKind::AnyOf | ErrorKind::OneOf(None));
    if needs_just_one && causes.len() < error.causes.len() {
        return None;
    }
    causes
        .into_iter()
        .max_by_key(|cause| cause.instance_location.tokens.len())
}

/// In binary, 19.99 divided by 0.01 is not quite 1999, and the library allows nothing for that.
fn is_multiple(number: &Number, unit: &Number) -> bool {
    let (Some(number), Some(unit)) = (number.as_f64(), unit.as_f64()) else {
        return false;
    };
    let times = number / unit;
    unit.fract() != 0.0 && (times - times.round()).abs() <= times.abs() * 2.0 * f64::EPSILON
}
