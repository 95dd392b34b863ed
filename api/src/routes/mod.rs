//! The routes. Each handler reads its request, calls one use case, and shapes the answer.

mod apps;
mod audit;
mod breakers;
mod deployments;
mod dry_runs;
mod instances;
mod leaks;
mod metrics;
mod operations;
mod patterns;
mod pools;
mod recipes;
mod respond;
mod snapshots;
mod table;
mod tokens;

pub use table::{all, describe};
