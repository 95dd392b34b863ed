//! Stories: a user's goal, acted out on fresh data and judged by a language model.
//!
//! The file format is that of the `scenario-testing` plugin. The model only says what it saw: code
//! derives each verdict, score and regression.
//!
//! `library` reads stories into a `catalog`, which plans a run. For each trajectory the `runner` has
//! the story acted out (`acting`), asks the `judge` about it, and keeps both in the `store`. `score`
//! turns the verdicts into an outcome, and compares it with the `history`.

pub mod acting;
mod any_case;
mod briefing;
pub mod calibration;
pub mod catalog;
mod chaos;
mod chat;
mod composition;
pub mod config;
pub mod draft;
mod error;
mod fingerprint;
pub mod history;
pub mod judge;
mod judge_config;
pub mod library;
pub mod manifest;
pub mod model;
pub mod page;
mod proxy;
mod question;
mod quote;
mod redactor;
mod reply;
mod retry;
pub mod review;
pub mod runner;
pub mod score;
mod share;
pub mod stats;
pub mod storage;
pub mod store;
mod story;
pub mod trajectory;
pub mod verdict;
mod view;

pub use chat::Tokens;
pub use composition::Plan;
pub use error::{ActError, CallError, JudgeError, ModelError, UnfilledToken, UnusableAnswer};
pub use judge_config::{JudgeConfig, Require};
pub use share::{NotAShare, Share};
pub use story::{Composition, Status, Story};

#[cfg(test)]
mod tests;
