//! Small things that are done to text.

use std::ops::Range;

use ring::digest;

/// Each token with its place: anything but braces between double braces, as the SDKs have it.
pub fn tokens(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.match_indices('{').filter_map(move |(start, _)| {
        let inside = text[start..].strip_prefix("{{")?;
        let length = inside
            .find(['{', '}'])
            .filter(|length| *length > 0 && inside[*length..].starts_with("}}"))?;
        Some((start..start + length + 4, inside[..length].trim()))
    })
}

pub fn unquoted(json_string: &str) -> &str {
    &json_string[1..json_string.len() - 1]
}

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes.as_ref()))
}

/// One word for a POSIX shell.
pub fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\0', "").replace('\'', r"'\''"))
}

/// `testRunId` and `X-Api-Key` give `TEST_RUN_ID` and `X_API_KEY`.
pub fn variable_name(key: &str) -> String {
    let mut name = String::new();
    for (before, c) in std::iter::once(' ').chain(key.chars()).zip(key.chars()) {
        name.extend((before.is_ascii_lowercase() && c.is_ascii_uppercase()).then_some('_'));
        name.push(if c.is_ascii_alphanumeric() {
            c.to_ascii_uppercase()
        } else {
            '_'
        });
    }
    name
}

/// The known name that was probably meant.
pub fn closest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong: String = wrong.to_lowercase().chars().take(100).collect();
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&wrong, &name.to_lowercase());
    let best = known
        .into_iter()
        .take(1_000)
        .map(|name| (likeness(name), name))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|(likeness, _)| *likeness > 0.6)
        .map(|(_, name)| name)
}

/// `; did you mean `x`?` for the known name that is closest to a wrong one, or the known names.
pub fn suggest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().take(1_000).collect();
    match closest(wrong, known.iter().copied()) {
        Some(name) => format!("; did you mean `{name}`?"),
        None if (1..=12).contains(&known.len()) => format!("; there is: {}", known.join(", ")),
        None => String::new(),
    }
}

pub fn shortened(text: &str, characters: usize) -> String {
    text.char_indices()
        .nth(characters)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// Safe in a URL, as the name of a folder, and in a shell.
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
