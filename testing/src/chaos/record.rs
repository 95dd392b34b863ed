//! What was done to the cluster, and what its processes did unasked.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::endpoint::Call;

#[derive(Default)]
pub struct Record {
    pub faults: BTreeMap<String, usize>,
    pub unasked_exits: Vec<String>,
    /// When a process may have been taken for dead with its calls still open. The limit binds live
    /// workers only, so calls that began just before or after such a time are not counted.
    excused: Vec<Range<Instant>>,
}

impl Record {
    pub fn excuse_calls_in_flight(&mut self) {
        let now = Instant::now();
        self.excused.push(now..now + Duration::from_millis(250));
    }

    pub fn excuses(&self, call: &Call) -> bool {
        self.excused.iter().any(|time| {
            call.started < time.end && call.ended.is_none_or(|ended| ended > time.start)
        })
    }
}
