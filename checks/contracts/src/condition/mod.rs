//! What a part of a response must be like.
//!
//! A condition must mean what it reads as. `read` refuses one that cannot, as far as the file shows.
//! Where only the response shows it, `evaluate` finds that the condition does not apply, and the
//! step fails even if a `not` stands before it.

mod compare;
mod evaluate;
mod gap;
mod kinds;
mod read;

pub(crate) use gap::Gap;
pub(crate) use kinds::{Condition, Shape};
pub(crate) use read::read;

#[cfg(test)]
mod tests;
