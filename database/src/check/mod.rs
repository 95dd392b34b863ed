//! Understands simple `CHECK` constraints and defaults, so that values can be chosen to fit them.
//!
//! Whatever is not understood counts as unknown, and is left for the database to judge.

mod evaluate;
mod parse;
mod tokens;

pub use evaluate::{Value, evaluate, pattern_of};
pub use parse::{Term, parse};
pub use tokens::{Token, check_clauses, tokenize};
