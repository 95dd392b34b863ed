//! Moving recorded times to the present.
//!
//! Instances expire, and finished ones are pruned. If a recording kept its times, what a test saw
//! in it would depend on the day. So each time is moved by as much as the recording has aged.

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use regex::{Captures, Regex};
use serde_json::Value;

/// Nothing that is stored lies further from the recording than this.
const REACH: TimeDelta = TimeDelta::days(31);

pub struct TimeShift {
    recorded_at: DateTime<Utc>,
    milliseconds: i64,
}

impl TimeShift {
    pub fn since(recorded_at: DateTime<Utc>) -> Self {
        Self {
            recorded_at,
            milliseconds: (Utc::now() - recorded_at).num_milliseconds(),
        }
    }

    /// In a database's dump, a time is a number of milliseconds since 1970.
    pub fn apply_to_dump(&self, dump: &str) -> String {
        let thirteen_digits = Regex::new(r"\b[0-9]{13}\b").unwrap();
        let shift = |found: &Captures| {
            let number: i64 = found[0].parse().unwrap();
            let distance = number - self.recorded_at.timestamp_millis();
            if distance.abs() <= REACH.num_milliseconds() {
                (number + self.milliseconds).to_string()
            } else {
                number.to_string()
            }
        };
        thirteen_digits.replace_all(dump, shift).into_owned()
    }

    /// In the API's answers, a time is a string in the form of RFC 3339.
    pub fn apply_to_answer(&self, answer: &mut Value) {
        match answer {
            Value::String(text) => {
                if let Ok(time) = DateTime::parse_from_rfc3339(text) {
                    let shifted = time + TimeDelta::milliseconds(self.milliseconds);
                    *text = shifted.to_rfc3339_opts(SecondsFormat::Millis, true);
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.apply_to_answer(item);
                }
            }
            Value::Object(fields) => {
                for field in fields.values_mut() {
                    self.apply_to_answer(field);
                }
            }
            _ => {}
        }
    }
}
