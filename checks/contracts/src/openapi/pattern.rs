//! A schema's patterns are in JavaScript's dialect, which takes as plain characters much that Rust's does not.

use std::sync::LazyLock;

use regex::Regex;
use setpiece_common::json::regex;

/// Gives `None` for what Rust's dialect cannot say, such as a look-ahead or a back-reference.
pub(super) fn translate(pattern: &str) -> Option<String> {
    static PIECE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?s)\\[pPux]\{[^}]*\}|\\.|\{[0-9]+(?:,[0-9]*)?\}|."));
    let pieces: Vec<_> = PIECE.find_iter(pattern).map(|it| it.as_str()).collect();
    let mut translated = String::new();
    let mut is_in_class = false;
    for (at, &piece) in pieces.iter().enumerate() {
        let neighbours = &pieces[at.saturating_sub(1)..pieces.len().min(at + 2)];
        translated += match (piece, is_in_class) {
            // JavaScript's are ASCII, which also keeps `\w{1,2000}` small enough to compile.
            (r"\w", _) => "[A-Za-z0-9_]",
            (r"\d", _) => "[0-9]",
            (r"\<", _) => "<",
            (r"\>", _) => ">",
            ("{", _) => r"\{",
            ("}", _) => r"\}",
            ("[", true) => r"\[",
            ("&", true) => r"\&",
            ("~", true) => r"\~",
            ("-", true) if neighbours.iter().any(|it| is_shorthand(it)) => r"\-",
            _ => piece,
        };
        if piece == "[" || piece == "]" {
            is_in_class = piece == "[";
        }
    }
    Regex::new(&translated).is_ok().then_some(translated)
}

/// Next to one of these, as in `[\w-.]`, a dash makes no range.
fn is_shorthand(piece: &str) -> bool {
    [r"\w", r"\W", r"\d", r"\D", r"\s", r"\S"].contains(&piece)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_means_what_it_does_in_javascript() {
        for (pattern, yes, no) in [
            (r"^[\w-.]+$", "a-b.c", "a!"),
            (r"^[\w\s-,]+$", "a, b-c", "a!"),
            ("^{[a-z]+}$", "{id}", "id"),
            ("^[^[]{3}$", "a]c", "a[c"),
            (r"^\w{1,2000}$", "abc", "é"),
            (r"^\<\p{L}+\>$", "<é>", "é"),
        ] {
            let translated = regex(&translate(pattern).unwrap());
            assert!(
                translated.is_match(yes) && !translated.is_match(no),
                "{pattern}"
            );
        }
        assert_eq!(translate(r"^(a)\1$"), None);
    }
}
