//! JSON values that keep each number as it was written.
//!
//! `serde_json::Value` rounds what does not fit in 64 bits. Its feature `arbitrary_precision` would
//! stop that, but for the whole workspace, where it breaks `flatten` and untagged enums.

mod convert;
mod json;
mod number;
mod parse;

pub use convert::Rounding;
pub use json::{Json, NULL, Object};
pub use number::Number;
pub use parse::{DEEPEST, JsonError, parse, parse_answer, parse_lenient};
