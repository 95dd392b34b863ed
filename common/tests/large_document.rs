//! The redactor on the largest recipe that is allowed. This is a program of its own, because it
//! measures the memory of its whole process.

use std::fmt::Write;

use nix::sys::resource::{UsageWho, getrusage};
use setpiece_common::redact::Redactor;
use setpiece_common::text::sha256_hex;

fn peak_memory_bytes() -> usize {
    let unit = if cfg!(target_os = "macos") { 1 } else { 1_024 };
    getrusage(UsageWho::RUSAGE_SELF).unwrap().max_rss() as usize * unit
}

#[test]
fn memory_is_in_proportion_to_the_document() {
    // As with the SDKs, the teardown token is as long as all the records together.
    let mut records = String::new();
    let mut token = String::new();
    for number in 0..50_000 {
        let hash = sha256_hex(number.to_string());
        let password = &hash[..24];
        write!(records, r#"{{"id":{number},"password":"{password}"}},"#).unwrap();
        token.push_str(&hash);
    }
    let down = format!(r#"{{"refs":{{"User":[{records}{{}}]}},"refsToken":"{token}"}}"#);
    let error = format!("no {} in {token}", &sha256_hex("49999")[..24]);
    let before = peak_memory_bytes();

    let mut redactor = Redactor::default();
    redactor.learn(down.as_bytes());
    assert_eq!(redactor.text(&error), "no [redacted] in [redacted]");

    let used = peak_memory_bytes() - before;
    let size = down.len();
    assert!(used < 10 * size, "{used} bytes for a document of {size}");
}
