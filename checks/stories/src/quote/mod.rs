//! Whether a judge's quote is really in an event.
//!
//! Models tidy what they quote: they respace JSON, drop fields and read HTML. So punctuation is
//! ignored, and a quote may leave words out. But it must not say what the event does not, as
//! `"paid": true` would of `{"paid": false, "sent": true}`.

mod markup;
mod search;
#[cfg(test)]
mod tests;
mod words;

use serde_json::Value;

use self::markup::Reading;
pub(crate) use self::markup::is_inline;
use self::words::Words;

pub(crate) fn is_in_event(quote: &str, event: &Value) -> bool {
    let is_found = |quote_as, event_as| {
        search::is_in(
            &Words::of_text(quote, quote_as),
            &Words::of_event(event, event_as),
        )
    };
    // The source has `paid` in `<b>un</b>paid`, so it is only for a quote that has markup itself.
    is_found(Reading::WithoutBareTags, Reading::Shown)
        || is_found(Reading::Source, Reading::Tags)
        || (quote.contains(['<', '>', '=']) && is_found(Reading::Source, Reading::Source))
}

pub(crate) fn has_words(quote: &str) -> bool {
    !Words::of_text(quote, Reading::Source).all.is_empty()
}
