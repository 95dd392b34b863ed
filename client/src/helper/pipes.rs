//! The helper's ties to its test process: standard input, standard output, and being its child.

use std::io::Write;
use std::os::unix::process::parent_id;
use std::time::Duration;

use setpiece_common::json;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::protocol::Reply;

const PARENT_CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// The lines of standard input. The channel closes when that does.
pub fn input_lines() -> mpsc::UnboundedReceiver<String> {
    let (sender, receiver) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        for line in std::io::stdin().lines().map_while(Result::ok) {
            if sender.send(line).is_err() {
                break;
            }
        }
    });
    receiver
}

/// Writes on another thread, so that a test process which has stopped reading holds up no teardown.
pub fn send(reply: &Reply) -> JoinHandle<()> {
    // An endpoint's own JSON may have line breaks, but only where a space means the same.
    let line = json::text(reply).replace(['\n', '\r'], " ") + "\n";
    tokio::task::spawn_blocking(move || {
        // The test process may be dead, which is noticed elsewhere.
        _ = std::io::stdout().lock().write_all(line.as_bytes());
    })
}

/// Returns when the test process has died. A child that it forked may still hold the input open.
pub async fn parent_death() {
    let parent = parent_id();
    while parent_id() == parent {
        tokio::time::sleep(PARENT_CHECK_INTERVAL).await;
    }
}
