//! Reads an expression into a tree.

use super::tokens::Token;

#[derive(Debug, Clone, PartialEq)]
pub enum Term {
    Null,
    Number(f64),
    Text(String),
    Column(usize),
    /// A function or an operator, by its name in lower case.
    Call(String, Vec<Term>),
    Unknown,
}

impl Term {
    /// This term, and all those inside it.
    pub fn parts(&self) -> Vec<&Self> {
        let mut parts = vec![self];
        if let Self::Call(_, arguments) = self {
            for argument in arguments {
                parts.extend(argument.parts());
            }
        }
        parts
    }
}

/// The binary operators, from the loosest to the tightest.
const OPERATORS: &[&[&str]] = &[
    &["or"],
    &["xor"],
    &["and"],
    &["=", "==", "<>", "!=", "<", "<=", ">", ">="],
    &[
        "~", "~*", "!~", "~~", "~~*", "!~~", "like", "ilike", "regexp", "rlike", "glob", "||",
        "->", "->>",
    ],
    &["+", "-"],
    &["*", "/", "%", "mod"],
];
const COMPARISON: usize = 3;
const TYPE_WORDS: &[&str] = &["varying", "precision", "with", "without", "time", "zone"];

/// `column` finds a column by its name. What cannot be read is [`Term::Unknown`].
pub fn parse(tokens: &[Token], column: &dyn Fn(&str) -> Option<usize>) -> Term {
    let mut parser = Parser { tokens, column };
    match parser.binary(0) {
        Some(term) if parser.tokens.is_empty() => term,
        _ => Term::Unknown,
    }
}

struct Parser<'a> {
    tokens: &'a [Token],
    column: &'a dyn Fn(&str) -> Option<usize>,
}

fn call(name: &str, arguments: impl Into<Vec<Term>>) -> Term {
    Term::Call(name.to_owned(), arguments.into())
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<&'a Token> {
        self.tokens.split_off_first()
    }

    fn take(&mut self, expected: &str) -> bool {
        let is_next = self.tokens.first().is_some_and(|token| token.is(expected));
        if is_next {
            self.next();
        }
        is_next
    }

    fn expect(&mut self, expected: &str) -> Option<()> {
        self.take(expected).then_some(())
    }

    fn binary(&mut self, level: usize) -> Option<Term> {
        let Some(operators) = OPERATORS.get(level) else {
            return self.operand();
        };
        if level == COMPARISON && self.take("not") {
            return Some(call("not", [self.binary(level)?]));
        }
        let mut left = self.binary(level + 1)?;
        if level == COMPARISON {
            left = self.predicate(left)?;
        }
        while let Some(operator) = operators.iter().find(|operator| self.take(operator)) {
            let right = self.binary(level + 1)?;
            left = binary_call(operator, left, right);
        }
        Some(left)
    }

    /// Reads `IS NULL`, `IN`, `BETWEEN` or their opposites, if one follows.
    fn predicate(&mut self, left: Term) -> Option<Term> {
        let has_is = self.take("is");
        let is_negated = self.take("not");
        let term = if has_is && self.take("null") {
            call("is null", [left])
        } else if has_is {
            call("=", [left, self.operand()?])
        } else if self.take("in") {
            self.expect("(")?;
            call("in", [vec![left], self.list(")")?].concat())
        } else if self.take("between") {
            let low = call(">=", [left.clone(), self.binary(COMPARISON + 1)?]);
            self.expect("and")?;
            call(
                "and",
                [low, call("<=", [left, self.binary(COMPARISON + 1)?])],
            )
        } else if is_negated {
            self.next();
            self.binary(COMPARISON + 1)?;
            Term::Unknown
        } else {
            left
        };
        Some(if is_negated {
            call("not", [term])
        } else {
            term
        })
    }

    /// A cast or a collation seldom changes a value, so both are skipped.
    fn operand(&mut self) -> Option<Term> {
        let term = self.primary()?;
        while self.take("::") || self.take("collate") {
            self.skip_type()?;
        }
        Some(term)
    }

    fn skip_type(&mut self) -> Option<()> {
        self.next()?;
        loop {
            if self.take(".") || self.take("[") {
                self.next()?;
            } else if self.take("(") {
                self.list(")")?;
            } else if !TYPE_WORDS.iter().any(|word| self.take(word)) {
                return Some(());
            }
        }
    }

    fn primary(&mut self) -> Option<Term> {
        let token = self.next()?;
        match token {
            Token::Number(number) => Some(Term::Number(*number)),
            Token::Text(text) => Some(Term::Text(text.clone())),
            Token::Name(name) => Some(self.named(name)),
            Token::Word(word) => self.word(word),
            Token::Symbol(_) if token.is("(") => {
                let inner = self.binary(0)?;
                self.expect(")")?;
                Some(inner)
            }
            Token::Symbol(_) if token.is("-") => match self.operand()? {
                Term::Number(number) => Some(Term::Number(-number)),
                other => Some(call("-", [Term::Number(0.0), other])),
            },
            Token::Symbol(_) => None,
        }
    }

    fn word(&mut self, word: &str) -> Option<Term> {
        match word {
            "null" => Some(Term::Null),
            "true" => Some(Term::Number(1.0)),
            "false" => Some(Term::Number(0.0)),
            "array" if self.take("[") => Some(call("array", self.list("]")?)),
            "cast" if self.take("(") => {
                let inner = self.binary(0)?;
                self.expect("as")?;
                self.skip_type()?;
                self.expect(")")?;
                Some(inner)
            }
            _ if self.take("(") => Some(call(word, self.list(")")?)),
            // MySQL prints a string's character set before it, as in `_utf8mb4'a'`.
            _ if word.starts_with('_') && matches!(self.tokens.first(), Some(Token::Text(_))) => {
                self.primary()
            }
            _ => Some(self.named(word)),
        }
    }

    fn named(&self, name: &str) -> Term {
        (self.column)(name).map_or(Term::Unknown, Term::Column)
    }

    fn list(&mut self, end: &str) -> Option<Vec<Term>> {
        let mut items = Vec::new();
        while !self.take(end) {
            self.take("both");
            self.take("from");
            items.push(self.binary(0)?);
            self.take(",");
        }
        Some(items)
    }
}

/// PostgreSQL prints `IN` as `= ANY (ARRAY[…])`, and `NOT IN` as `<> ALL (ARRAY[…])`.
fn binary_call(operator: &str, left: Term, right: Term) -> Term {
    if let Term::Call(quantifier, arguments) = &right
        && let [Term::Call(array, items)] = &arguments[..]
        && array == "array"
    {
        let is_in = call("in", [vec![left.clone()], items.clone()].concat());
        match (operator, quantifier.as_str()) {
            ("=", "any") => return is_in,
            ("<>", "all") => return call("not", [is_in]),
            _ => {}
        }
    }
    call(operator, [left, right])
}
