//! `demo`: one instance from start to end, through the real queue, on a database that is thrown away.

mod shop;
mod tour;

pub use tour::demo;
