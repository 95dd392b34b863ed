//! JSONPath queries, whose results keep their numbers as they were received.

use regex::Regex;
use serde_json::Value;
use serde_json_path::{JsonPath, PathElement};
use setpiece_checks::value::{Json, NULL};
use setpiece_common::text::tokens;

use crate::condition::Gap;

const MOST_BYTES: usize = 1_000;
/// The parser's time multiplies with each level of filters and functions.
const DEEPEST: usize = 8;
/// Filters compare numbers as 64-bit floats, which above this take neighbours for equal.
const LARGEST_IN_FILTER: u64 = 1 << 53;

pub(crate) struct Query {
    pub written: String,
    /// Whether it has only names and indexes, which RFC 9535 calls a singular query.
    pub is_singular: bool,
    path: JsonPath,
    /// A singular query has none, since its one value is simply there or not.
    segments: Vec<Segment>,
}

struct Segment {
    /// The query up to the end of this segment.
    path: JsonPath,
    reach: Reach,
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// A name or an index.
    OneChild,
    /// A wildcard, a filter, a slice or several names.
    Children,
    /// `..`
    Descendants,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum QueryError {
    #[error("a JSONPath may have up to {MOST_BYTES} bytes")]
    TooLong,
    #[error("a JSONPath may nest its brackets and parentheses up to {DEEPEST} deep")]
    TooDeep,
    #[error("a JSONPath takes no tokens; select the list, and use `contains`")]
    Token,
    #[error(
        "a filter cannot tell {0} from the numbers next to it; select the list, and use `contains`"
    )]
    LongNumber(String),
    #[error("the pattern {0} is not a valid regular expression, and would match nothing")]
    Pattern(String),
    #[error("`{path}` is not a JSONPath such as `$.id`")]
    Syntax {
        path: String,
        source: serde_json_path::ParseError,
    },
}

impl Query {
    pub fn parse(text: &str) -> Result<Self, QueryError> {
        let written = text.trim().to_owned();
        if written.len() > MOST_BYTES {
            return Err(QueryError::TooLong);
        }
        if tokens(&written).next().is_some() {
            return Err(QueryError::Token);
        }
        let bare = without_strings(&written);
        if depth(&bare) > DEEPEST {
            return Err(QueryError::TooDeep);
        }
        if let Some(number) = find_long_number(&bare) {
            return Err(QueryError::LongNumber(number.into()));
        }
        let path = parse_path(&written)?;
        if let Some(pattern) = find_invalid_pattern(&written) {
            return Err(QueryError::Pattern(pattern.into()));
        }
        let is_singular = reach_of(&bare) == Reach::OneChild;
        let segments = if is_singular {
            Vec::new()
        } else {
            segments(&written)?
        };
        Ok(Self {
            written,
            is_singular,
            path,
            segments,
        })
    }

    /// Follows the query one segment at a time, to see where it loses values that it has reached.
    pub fn find_gap(&self, body: &Value) -> Option<Gap> {
        let mut gap = None;
        let mut parents = vec![body];
        let mut has_branched = false;
        for segment in &self.segments {
            let found = segment.path.query(body).all();
            let lost = match segment.reach {
                Reach::OneChild => parents.len().saturating_sub(found.len()),
                Reach::Children => parents
                    .iter()
                    .filter(|it| !it.is_array() && !it.is_object())
                    .count(),
                Reach::Descendants if found.is_empty() => return Some(Gap::AllItems),
                Reach::Descendants => 0,
            };
            if lost == parents.len() {
                return Some(if has_branched {
                    Gap::AllItems
                } else {
                    Gap::List
                });
            }
            if lost > 0 {
                gap = Some(Gap::SomeItems);
            }
            if found.is_empty() {
                break;
            }
            has_branched |= segment.reach != Reach::OneChild;
            parents = found;
        }
        gap
    }

    /// The library finds the matches in `rounded`, and each is then taken from the same place in `exact`.
    pub fn select<'a>(&self, exact: &'a Json, rounded: &Value) -> Vec<&'a Json> {
        let mut matches = Vec::new();
        for location in self.path.query_located(rounded).locations() {
            let mut value = exact;
            for element in location.iter() {
                value = match element {
                    PathElement::Name(name) => &value[*name],
                    PathElement::Index(index) => value.items().get(*index).unwrap_or(&NULL),
                };
            }
            matches.push(value);
        }
        matches
    }
}

fn parse_path(path: &str) -> Result<JsonPath, QueryError> {
    JsonPath::parse(path).map_err(|source| QueryError::Syntax {
        path: path.into(),
        source,
    })
}

fn reach_of(bare: &str) -> Reach {
    if bare.starts_with("..") {
        Reach::Descendants
    } else if bare.contains(['*', '?', ':', ',']) || bare.contains("..") {
        Reach::Children
    } else {
        Reach::OneChild
    }
}

fn segments(path: &str) -> Result<Vec<Segment>, QueryError> {
    let mut bounds = Vec::new();
    let mut open: usize = 0;
    for (at, c) in outside_strings(path) {
        if open == 0 && matches!(c, '.' | '[') && !path[..at].ends_with('.') {
            bounds.push(at);
        }
        match c {
            '[' => open += 1,
            ']' => open = open.saturating_sub(1),
            _ => {}
        }
    }
    bounds.push(path.len());

    let mut segments = Vec::new();
    for pair in bounds.windows(2) {
        segments.push(Segment {
            path: parse_path(path[..pair[1]].trim_end())?,
            reach: reach_of(&without_strings(&path[pair[0]..pair[1]])),
        });
    }
    Ok(segments)
}

/// Only `match()` and `search()` take a second argument, so a string between `,` and `)` is a pattern.
fn find_invalid_pattern(path: &str) -> Option<&str> {
    let mut marks = outside_strings(path);
    marks.retain(|(_, c)| !c.is_whitespace());
    for pair in marks.windows(2) {
        if let [(start, ','), (end, ')')] = *pair {
            let literal = path[start + 1..end].trim();
            if string_value(literal).is_some_and(|pattern| Regex::new(&pattern).is_err()) {
                return Some(literal);
            }
        }
    }
    None
}

/// A JSONPath's string is as in JSON, but may also have single quotes.
fn string_value(literal: &str) -> Option<String> {
    let mut json = String::from('"');
    let mut characters = literal.get(1..literal.len().checked_sub(1)?)?.chars();
    while let Some(c) = characters.next() {
        match c {
            '"' => json += "\\\"",
            '\\' => match characters.next()? {
                '\'' => json.push('\''),
                escaped => json.extend(['\\', escaped]),
            },
            _ => json.push(c),
        }
    }
    json.push('"');
    serde_json::from_str(&json).ok()
}

/// The path without its quoted names and strings, in which any character is ordinary.
fn without_strings(path: &str) -> String {
    outside_strings(path).into_iter().map(|(_, c)| c).collect()
}

/// The characters that are not in quotes, each with its offset.
fn outside_strings(path: &str) -> Vec<(usize, char)> {
    let mut bare = Vec::new();
    let mut open_quote = None;
    let mut characters = path.char_indices();
    while let Some((at, c)) = characters.next() {
        match (open_quote, c) {
            (Some(_), '\\') => _ = characters.next(),
            (Some(quote), _) if c == quote => open_quote = None,
            (Some(_), _) => {}
            (None, '"' | '\'') => open_quote = Some(c),
            (None, _) => bare.push((at, c)),
        }
    }
    bare
}

fn depth(bare: &str) -> usize {
    let mut open: usize = 0;
    let mut deepest = 0;
    for c in bare.chars() {
        match c {
            '[' | '(' => open += 1,
            ']' | ')' => open = open.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(open);
    }
    deepest
}

fn find_long_number(bare: &str) -> Option<&str> {
    let words = bare.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.');
    words
        .filter(|word| !word.is_empty() && word.bytes().all(|c| c.is_ascii_digit()))
        .find(|digits| {
            !digits
                .parse()
                .is_ok_and(|number: u64| number < LARGEST_IN_FILTER)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_and_indexes_make_a_singular_query() {
        let is_singular = |path| Query::parse(path).unwrap().is_singular;
        for path in ["$", "$.a[0].b", "$['a*,:?..']", r#"$["\"*"]"#] {
            assert!(is_singular(path), "{path}");
        }
        for path in ["$.*", "$..a", "$[0,1]", "$[1:]", "$[?@.a]", r"$['\\'][*]"] {
            assert!(!is_singular(path), "{path}");
        }
    }

    #[test]
    fn filters_may_nest_up_to_the_limit() {
        let nested = |levels| format!("${}{}", "[?@".repeat(levels), "]".repeat(levels));
        assert!(Query::parse(&nested(DEEPEST)).is_ok());
        for levels in [DEEPEST + 1, 30] {
            assert!(matches!(
                Query::parse(&nested(levels)),
                Err(QueryError::TooDeep)
            ));
        }
    }
}
