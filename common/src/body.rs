//! The one way in which the body of a request or a reply becomes text.

use std::borrow::Cow;

/// Reads UTF-8, or what a byte-order mark names. Bytes that are not text become U+FFFD.
pub fn text(body: &[u8]) -> Cow<'_, str> {
    let (text, _, _) = encoding_rs::UTF_8.decode(body);
    text
}
