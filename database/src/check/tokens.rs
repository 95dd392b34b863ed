//! Splits the SQL that a catalog prints into tokens.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::sql::Engine;

#[derive(Debug, Clone, PartialEq)]
pub enum Token {
    /// A keyword or a bare name, in lower case.
    Word(String),
    /// A name that was in quotes.
    Name(String),
    Text(String),
    Number(f64),
    Symbol(String),
}

impl Token {
    /// Whether it is this keyword or symbol.
    pub fn is(&self, expected: &str) -> bool {
        matches!(self, Self::Word(text) | Self::Symbol(text) if text == expected)
    }
}

fn pattern(string: &str, more_names: &str) -> Regex {
    let pattern = format!(
        r#"(?xs) --[^\n]* | /\*.*?\*/
        | (?<text>{string})
        | (?<name>"(?:[^"]|"")*" | `(?:[^`]|``)*` {more_names})
        | (?<number>[0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?)
        | (?<word>[a-zA-Z_[^\x00-\x7f]][a-zA-Z0-9_$[^\x00-\x7f]]*)
        | (?<symbol>:: | <= | >= | <> | != | == | \|\| | ->>? | !?~~?\*? | [!-~])"#
    );
    Regex::new(&pattern).expect("the pattern is valid")
}

/// The tokens, each with its place in the text.
fn scan(engine: Engine, sql: &str) -> Vec<(Token, Range<usize>)> {
    static POSTGRES: LazyLock<Regex> = LazyLock::new(|| pattern("'(?:[^']|'')*'", ""));
    static MYSQL: LazyLock<Regex> = LazyLock::new(|| pattern(r"'(?:[^'\\]|''|\\.)*'", ""));
    static SQLITE: LazyLock<Regex> = LazyLock::new(|| pattern("'(?:[^']|'')*'", r"| \[[^\]]*\]"));
    let pattern = match engine {
        Engine::Postgres => &POSTGRES,
        Engine::MySql => &MYSQL,
        Engine::Sqlite => &SQLITE,
    };

    let mut tokens = Vec::new();
    for found in pattern.captures_iter(sql) {
        let whole = found.get_match();
        let text = whole.as_str();
        let token = if found.name("text").is_some() && engine == Engine::MySql {
            Token::Text(unquote(text).replace(r"\'", "'").replace(r"\\", r"\"))
        } else if found.name("text").is_some() {
            Token::Text(unquote(text))
        } else if found.name("name").is_some() {
            Token::Name(unquote(text))
        } else if found.name("number").is_some() {
            Token::Number(text.parse().unwrap_or_default())
        } else if found.name("word").is_some() {
            Token::Word(text.to_lowercase())
        } else if found.name("symbol").is_some() {
            Token::Symbol(text.to_owned())
        } else {
            continue;
        };
        tokens.push((token, whole.range()));
    }
    tokens
}

fn unquote(quoted: &str) -> String {
    let quote = &quoted[quoted.len() - 1..];
    quoted[1..quoted.len() - 1].replace(&quote.repeat(2), quote)
}

pub fn tokenize(engine: Engine, sql: &str) -> Vec<Token> {
    scan(engine, sql)
        .into_iter()
        .map(|(token, _)| token)
        .collect()
}

/// What is inside each `CHECK (…)` of a constraint's or a whole table's definition.
pub fn check_clauses(engine: Engine, sql: &str) -> Vec<&str> {
    let mut clauses = Vec::new();
    let mut start = None;
    let mut depth = 0;
    let mut follows_check = false;
    for (token, place) in scan(engine, sql) {
        if token.is("(") && (follows_check || start.is_some()) {
            start = start.or(Some(place.end));
            depth += 1;
        } else if token.is(")")
            && let Some(from) = start
        {
            depth -= 1;
            if depth == 0 {
                clauses.push(&sql[from..place.start]);
                start = None;
            }
        }
        follows_check = token.is("check");
    }
    clauses
}
