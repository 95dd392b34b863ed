//! One call and its answer, as they are handed to the call log.

use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;

use super::failure::Failure;

/// Which request a call sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::FromRepr)]
#[repr(i16)]
pub enum CallKind {
    /// It asked for the endpoint's models.
    Discover = 0,
    /// It asked for data to be created.
    Up = 1,
    /// It asked for data to be removed.
    Down = 2,
    /// The same, with the token alone.
    DownWithoutRefs = 3,
}

/// One call that has ended.
#[derive(Clone)]
pub struct Exchange {
    /// What was sent.
    pub kind: CallKind,
    /// How long it took.
    pub duration: Duration,
    /// The answer's status, if one came.
    pub status: Option<StatusCode>,
    /// As much of the answer's body as arrived.
    pub body: Bytes,
    /// What went wrong, if anything did.
    pub failure: Option<Failure>,
    /// Whether `down` needs this body, so that all of it must be kept.
    pub is_reply: bool,
}

/// Keeps a record of calls.
pub trait Recorder {
    /// Notes one call. It cannot fail, so recording a call never changes its result.
    fn record(&mut self, exchange: &Exchange);
}
