//! Why one try of a step failed.

use std::error::Error;

use setpiece_checks::error::describe;
use setpiece_checks::value::Json;

/// It may hold secrets, which are masked when it is put in the report.
pub(crate) struct StepFailure {
    pub line: u64,
    pub message: String,
    pub expected: Option<String>,
    pub actual: Option<Box<Json>>,
}

impl StepFailure {
    pub fn new(line: u64, message: impl Into<String>) -> Self {
        Self {
            line,
            message: message.into(),
            expected: None,
            actual: None,
        }
    }

    /// For `map_err`: blames an error on this line of the contract.
    pub fn at<E: Error>(line: u64) -> impl Fn(E) -> Self {
        move |error| Self::new(line, describe(&error))
    }
}
