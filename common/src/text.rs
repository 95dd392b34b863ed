//! Small things that are done to text.

use std::ops::Range;

use ring::digest;

/// No more names than this are compared with a wrong one, so that a huge file cannot take long.
const MOST_CANDIDATES: usize = 1_000;

/// Each token with its place: anything but braces between double braces, as the SDKs have it.
pub fn tokens(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.match_indices('{').filter_map(move |(start, _)| {
        let inside = text[start..].strip_prefix("{{")?;
        let length = inside.find(['{', '}'])?;
        if length == 0 || !inside[length..].starts_with("}}") {
            return None;
        }
        let end = start + "{{".len() + length + "}}".len();
        Some((start..end, inside[..length].trim()))
    })
}

/// A JSON string without the quotes around it. Its escapes stay.
pub fn unquoted(json_string: &str) -> &str {
    &json_string[1..json_string.len() - 1]
}

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes.as_ref()))
}

/// Quotes the text, so that a POSIX shell takes it as one word.
pub fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\0', "").replace('\'', r"'\''"))
}

/// `testRunId` and `X-Api-Key` give `TEST_RUN_ID` and `X_API_KEY`.
pub fn variable_name(key: &str) -> String {
    let mut name = String::new();
    let mut previous = ' ';
    for character in key.chars() {
        if previous.is_ascii_lowercase() && character.is_ascii_uppercase() {
            name.push('_');
        }
        if character.is_ascii_alphanumeric() {
            name.push(character.to_ascii_uppercase());
        } else {
            name.push('_');
        }
        previous = character;
    }
    name
}

/// The known name that was probably meant.
pub fn closest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong: String = wrong.to_lowercase().chars().take(100).collect();
    let mut best = None;
    let mut best_likeness = 0.0;
    for name in known.into_iter().take(MOST_CANDIDATES) {
        let likeness = strsim::normalized_damerau_levenshtein(&wrong, &name.to_lowercase());
        if likeness > 0.6 && likeness >= best_likeness {
            best = Some(name);
            best_likeness = likeness;
        }
    }
    best
}

/// `; did you mean `x`?` for the known name that is closest to a wrong one, or the known names.
pub fn suggest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().take(MOST_CANDIDATES).collect();
    match closest(wrong, known.iter().copied()) {
        Some(name) => format!("; did you mean `{name}`?"),
        None if (1..=12).contains(&known.len()) => format!("; there is: {}", known.join(", ")),
        None => String::new(),
    }
}

/// Cuts the text after this many characters, and marks the cut with `…`.
pub fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Whether the text is safe in a URL, as the name of a folder, and in a shell.
pub fn is_slug(text: &str, most_bytes: usize) -> bool {
    text.len() <= most_bytes
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Such as `90s`, `2H` or `1h 30m`. A capital M stays what it is to humantime, which is a month.
pub fn duration(text: &str) -> Option<std::time::Duration> {
    humantime::parse_duration(&text.replace('H', "h").replace('S', "s")).ok()
}
