//! Reading a text that may have escapes, tags and entities in it.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use setpiece_common::json::regex;

/// The tags that may stand inside a word.
const INLINE: [&str; 19] = [
    "a", "abbr", "b", "bdi", "code", "del", "em", "font", "i", "ins", "mark", "s", "small", "span",
    "strong", "sub", "sup", "u", "wbr",
];

pub(crate) fn is_inline(tag: &str) -> bool {
    INLINE.contains(&tag)
}

static TAG: LazyLock<Regex> =
    LazyLock::new(|| regex(r"<(/?)([A-Za-z][A-Za-z0-9:-]*)(\s[^<>]*)?/?>|<![^<>]*>"));

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Source,
    /// What a browser shows.
    Shown,
    /// What a browser does not show, such as a link's address.
    Tags,
    /// For a quote. A tag with attributes stays, since it says something that has to be true.
    WithoutBareTags,
}

pub(super) fn read(text: &str, reading: Reading) -> String {
    let text = unescaped(text);
    let text = match reading {
        Reading::Source => text,
        Reading::Tags => TAG.find_iter(&text).map(|tag| tag.as_str()).collect(),
        Reading::Shown | Reading::WithoutBareTags => without_tags(&text, reading),
    };
    html_escape::decode_html_entities(&text).into_owned()
}

fn without_tags(text: &str, reading: Reading) -> String {
    let replace = |tag: &Captures| {
        let range = tag.get(0).expect("a match has a whole").range();
        if reading == Reading::WithoutBareTags && tag.get(3).is_some() {
            return tag[0].to_owned();
        }
        let name = tag.get(2).map_or("", |name| name.as_str()).to_lowercase();
        // React writes an empty comment between the parts of one text.
        let is_inline = is_inline(&name) || tag[0].starts_with("<!--");
        let (before, after) = (&text[..range.start], &text[range.end..]);
        // A page's style usually sets apart neighbours such as `</a><a>`, and a number from its label.
        let ends_before_next =
            tag[0].starts_with("</") && after.starts_with('<') && !after.starts_with("</");
        let is_label = (before.ends_with(char::is_alphabetic)
            && after.starts_with(char::is_numeric))
            || (before.ends_with(char::is_numeric) && after.starts_with(char::is_alphabetic));
        if is_inline && !ends_before_next && !is_label {
            String::new()
        } else {
            " ".into()
        }
    };
    TAG.replace_all(text, replace).into_owned()
}

/// With JSON's escapes read. JSON inside a JSON string has several backslashes.
fn unescaped(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| regex(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])"));
    let replace = |found: &Captures| {
        let code = found
            .get(1)
            .and_then(|hex| u32::from_str_radix(hex.as_str(), 16).ok());
        code.and_then(char::from_u32).unwrap_or(' ').to_string()
    };
    ESCAPE.replace_all(text, replace).into_owned()
}
