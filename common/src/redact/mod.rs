//! Takes credentials out of what is shown to anyone but the caller who asked for the instance.

mod escapes;
mod names;
mod patterns;
mod position;
mod redactor;
mod spellings;
#[cfg(test)]
mod tests;

pub use names::{is_attribute, is_sensitive};
pub use patterns::MASK;
pub use redactor::Redactor;
