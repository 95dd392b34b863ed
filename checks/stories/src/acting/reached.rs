//! Whether the model has reached the app at all.

use setpiece_common::json;

use crate::chaos::Kind;
use crate::error::ActError;
use crate::trajectory::Leg;

/// An app that never answers has not been tried, and would meet any criterion that says what must not happen.
pub(super) fn check_app_answered(leg: &Leg) -> Result<(), ActError> {
    let injected = |kinds: &[Kind]| {
        leg.chaos_injected
            .iter()
            .filter(|fault| kinds.contains(&fault.kind))
            .count()
    };
    let having = |key| leg.events.iter().filter_map(move |event| event.get(key));
    // The proxy's own errors have a status too, and its hang-ups are recorded as errors.
    let is_answered = having("status").count() > injected(&[Kind::Error]);
    let hang_ups = injected(&[Kind::Timeout, Kind::PartialResponse]);
    if !is_answered && let Some(cause) = having("error").nth(hang_ups) {
        return Err(ActError::AppUnreached(json::plain(cause)));
    }
    Ok(())
}
