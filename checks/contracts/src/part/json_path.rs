//! JSONPath queries, whose results keep their numbers as they were received.

use serde_json_path::{JsonPath, PathElement};
use setpiece_checks::value::{Json, NULL};
use setpiece_common::text::tokens;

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
        match JsonPath::parse(&written) {
            Ok(path) => Ok(Self {
                is_singular: !bare.contains(['*', '?', ':', ',']) && !bare.contains(".."),
                written,
                path,
            }),
            Err(source) => Err(QueryError::Syntax {
                path: written,
                source,
            }),
        }
    }

    /// The library finds the matches in `rounded`, and each is then taken from the same place in `exact`.
    pub fn select<'a>(&self, exact: &'a Json, rounded: &serde_json::Value) -> Vec<&'a Json> {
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

/// The path without its quoted names and strings, in which any character is ordinary.
fn without_strings(path: &str) -> String {
    let mut bare = String::new();
    let mut open_quote = None;
    let mut characters = path.chars();
    while let Some(c) = characters.next() {
        match (open_quote, c) {
            (Some(_), '\\') => _ = characters.next(),
            (Some(quote), _) if c == quote => open_quote = None,
            (Some(_), _) => {}
            (None, '"' | '\'') => open_quote = Some(c),
            (None, _) => bare.push(c),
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
