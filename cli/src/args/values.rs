//! Parsers for the values of flags.

use std::net::SocketAddr;
use std::time::Duration;

pub fn duration(text: &str) -> Result<Duration, String> {
    match setpiece_common::text::duration(text) {
        Some(duration) if duration.as_secs() > 0 => Ok(duration),
        _ => Err("give a duration of a second or more, with its unit: 90s, 30m, 2h".into()),
    }
}

pub fn address(text: &str) -> Result<SocketAddr, String> {
    text.replace("localhost:", "127.0.0.1:")
        .parse()
        .map_err(|_| "give an IP address and a port, such as 127.0.0.1:8080".into())
}
