//! When a call to the model is tried again, by the rules of OpenAI's own client.

use std::time::{Duration, SystemTime};

use setpiece_checks::http::Response;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// A server that asks for a longer wait is not waited for.
const LONGEST_ASKED: Duration = Duration::from_secs(120);

#[derive(Debug, PartialEq)]
pub enum Next {
    RetryAfter(Duration),
    /// Other calls would fail as well.
    GiveUp,
    /// This request is at fault.
    Fail,
}

/// The pause before the next try. It doubles each time, and is up to a quarter shorter at random so
/// that calls which failed together do not come back together.
pub fn backoff(retries_made: u32) -> Duration {
    let doubled = FIRST_PAUSE.saturating_mul(1 << retries_made.min(16));
    let jitter = rand::random_range(0.75..=1.0);
    doubled.min(LONGEST_PAUSE).mul_f64(jitter)
}

/// What to do after a refusal, or after no answer at all. A pause that the server asks for wins
/// over `backoff`.
pub fn after(response: Option<&Response>, backoff: Duration) -> Next {
    let Some(response) = response else {
        return Next::RetryAfter(backoff);
    };
    if !is_transient(response) {
        return match response.status.as_u16() {
            400 | 413 | 422 => Next::Fail,
            _ => Next::GiveUp,
        };
    }
    match asked_pause(response) {
        Some(pause) if pause > LONGEST_ASKED => Next::GiveUp,
        Some(pause) => Next::RetryAfter(pause),
        None => Next::RetryAfter(backoff),
    }
}

fn is_transient(response: &Response) -> bool {
    match response.header("x-should-retry").as_deref() {
        Some("true") => return true,
        Some("false") => return false,
        _ => {}
    }
    // Spent credit is a 429 too, and no wait brings it back.
    let body = response.json().unwrap_or_default();
    if body["error"]["code"] == "insufficient_quota" {
        return false;
    }
    matches!(response.status.as_u16(), 408 | 409 | 429 | 500..)
}

fn asked_pause(response: &Response) -> Option<Duration> {
    let seconds = |name, unit: f64| {
        Duration::try_from_secs_f64(response.header(name)?.parse::<f64>().ok()? * unit).ok()
    };
    let until_date = || {
        httpdate::parse_http_date(&response.header("retry-after")?)
            .ok()?
            .duration_since(SystemTime::now())
            .ok()
    };
    seconds("retry-after-ms", 1e-3)
        .or_else(|| seconds("retry-after", 1.0))
        .or_else(until_date)
        .filter(|pause| !pause.is_zero())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(status: u16, headers: &[(&'static str, &str)], body: &'static str) -> Next {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        after(
            Some(&Response {
                status: status.try_into().unwrap(),
                headers,
                body: body.into(),
            }),
            backoff(0),
        )
    }

    #[test]
    fn only_what_may_pass_is_tried_again_and_a_servers_wish_is_heeded() {
        let wait = |ms| Next::RetryAfter(Duration::from_millis(ms));
        assert_eq!(next(429, &[("retry-after", "7")], ""), wait(7_000));
        assert_eq!(
            next(503, &[("retry-after", "7"), ("retry-after-ms", "250")], ""),
            wait(250)
        );
        assert_eq!(
            next(400, &[("x-should-retry", "true"), ("retry-after", "1")], ""),
            wait(1_000)
        );
        assert_eq!(next(429, &[("retry-after", "121")], ""), Next::GiveUp);
        assert_eq!(
            next(429, &[("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")], ""),
            Next::GiveUp
        );
        assert_eq!(
            next(429, &[], r#"{"error": {"code": "insufficient_quota"}}"#),
            Next::GiveUp
        );
        assert_eq!(next(500, &[("x-should-retry", "false")], ""), Next::GiveUp);
        assert_eq!(
            (next(401, &[], ""), next(400, &[], "")),
            (Next::GiveUp, Next::Fail)
        );
        for (pause, least, most) in [
            (next(408, &[("retry-after", "-1")], ""), 375, 500),
            (after(None, backoff(99)), 6_000, 8_000),
        ] {
            assert!(
                matches!(pause, Next::RetryAfter(pause) if (least..=most).contains(&pause.as_millis()))
            );
        }
    }
}
