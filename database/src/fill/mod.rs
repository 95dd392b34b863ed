//! Turns a recipe's records into complete rows. It does no I/O.

mod candidates;
mod checks;
mod columns;
mod parents;
mod patterns;
mod plan;
mod records;
mod shared_keys;
mod values;

pub use parents::{Lookups, complete};
pub use plan::{Plan, Source};
pub use records::{alias_in, read_records};
pub use values::{Seed, can_fill};
