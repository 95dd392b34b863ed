//! What a repairer's terminal showed, kept within a size.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

/// This much is kept of the start, and as much of the end.
const HALF_BYTES: usize = 128 << 10;

/// Its copies all add to the same text.
#[derive(Default, Clone)]
pub struct Transcript(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    start: Vec<u8>,
    left_out: usize,
    end: VecDeque<u8>,
}

impl Transcript {
    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, bytes: &[u8]) {
        let mut kept = self.kept();
        let room = HALF_BYTES - kept.start.len();
        let (first, rest) = bytes.split_at(room.min(bytes.len()));
        kept.start.extend(first);
        kept.end.extend(rest);
        let excess = kept.end.len().saturating_sub(HALF_BYTES);
        kept.end.drain(..excess);
        kept.left_out += excess;
    }

    /// Copies `from` to `to` in a thread, and adds it. What it gives is ready when `from` has ended.
    pub fn record(
        &self,
        mut from: impl Read + Send + 'static,
        mut to: impl Write + Send + 'static,
    ) -> oneshot::Receiver<()> {
        let (ended, has_ended) = oneshot::channel();
        let transcript = self.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = from.read(&mut buffer) {
                transcript.add(&buffer[..count]);
                // The writer would block for ever if reading stopped, so an error does not end it.
                _ = to.write_all(&buffer[..count]).and_then(|()| to.flush());
            }
            _ = ended.send(());
        });
        has_ended
    }

    /// Without a terminal's escape sequences.
    pub fn text(&self) -> String {
        let kept = self.kept();
        let end = Vec::from(kept.end.clone());
        let mut bytes = kept.start.clone();
        if kept.left_out == 0 {
            bytes.extend(end);
        } else {
            // Only whole lines are kept, since half of a secret could not be masked.
            let is_line_end = |byte: &u8| *byte == b'\n';
            bytes.truncate(bytes.iter().rposition(is_line_end).unwrap_or(0));
            bytes.extend(b"\n[The middle is left out.]");
            bytes.extend(end.into_iter().skip_while(|byte| !is_line_end(byte)));
        }
        let text = String::from_utf8_lossy(&bytes);
        let plain = anstream::adapter::strip_str(&text).to_string();
        plain.replace('\r', "")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_transcript_keeps_its_start_and_its_end() {
        let transcript = Transcript::default();
        transcript.add(b"\x1b[1mfirst\x1b[0m\r\n");
        transcript.add("middle\n".repeat(200_000).as_bytes());
        transcript.add(b"last\n");
        let text = transcript.text();
        assert!(text.starts_with("first\nmiddle\n") && text.ends_with("\nmiddle\nlast\n"));
        assert!(text.contains("middle\n[The middle is left out.]\nmiddle"));
        assert!(text.len() < 2 * HALF_BYTES + 100);
    }
}
