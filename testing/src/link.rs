//! One direction of a network link, with a delay and a capacity that its connections share.

use std::io;
use std::sync::Mutex;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::sync::lock;

/// Connections take turns on a capped link with pieces of at most this size.
const PIECE_BYTES: usize = 16 << 10;
/// How many pieces of one connection can be under way, as with TCP's window.
const WINDOW: usize = 256;

#[derive(Default)]
pub struct Link(Mutex<State>);

#[derive(Default)]
struct State {
    delay: Duration,
    bytes_per_second: Option<u32>,
    busy_until: Option<Instant>,
}

struct Piece {
    bytes: Vec<u8>,
    arrives_at: Instant,
}

impl Link {
    pub fn delay(&self) -> Duration {
        lock(&self.0).delay
    }

    pub fn set_delay(&self, delay: Duration) {
        lock(&self.0).delay = delay;
    }

    pub fn set_cap(&self, bytes_per_second: Option<u32>) {
        lock(&self.0).bytes_per_second = bytes_per_second;
    }

    /// Passes bytes on until the sender closes. Reading goes on while earlier bytes are under way,
    /// so a delay alone does not limit the rate.
    pub async fn carry(&self, from: ReadHalf<'_>, to: WriteHalf<'_>) -> io::Result<()> {
        let (sent, arriving) = mpsc::channel(WINDOW);
        tokio::try_join!(self.send(from, sent), deliver(arriving, to))?;
        Ok(())
    }

    async fn send(&self, mut from: ReadHalf<'_>, sent: mpsc::Sender<Piece>) -> io::Result<()> {
        let mut buffer = vec![0; PIECE_BYTES];
        loop {
            let length = from.read(&mut buffer).await?;
            if length == 0 {
                return Ok(());
            }
            wait_until(self.book_turn(length)).await;
            let piece = Piece {
                bytes: buffer[..length].to_vec(),
                arrives_at: Instant::now() + self.delay(),
            };
            sent.send(piece).await.map_err(io::Error::other)?;
        }
    }

    /// Returns the time at which this many bytes have left, after all that were booked earlier.
    fn book_turn(&self, bytes: usize) -> Instant {
        let mut state = lock(&self.0);
        let now = Instant::now();
        let Some(bytes_per_second) = state.bytes_per_second else {
            return now;
        };
        let start = state.busy_until.unwrap_or(now).max(now);
        let end = start + Duration::from_secs(bytes as u64) / bytes_per_second;
        state.busy_until = Some(end);
        end
    }
}

async fn deliver(mut arriving: mpsc::Receiver<Piece>, mut to: WriteHalf<'_>) -> io::Result<()> {
    while let Some(piece) = arriving.recv().await {
        wait_until(piece.arrives_at).await;
        to.write_all(&piece.bytes).await?;
    }
    to.shutdown().await
}

/// A timer rounds up to a millisecond, which would slow down a link that is meant to be fast.
async fn wait_until(time: Instant) {
    if time > Instant::now() {
        tokio::time::sleep_until(time).await;
    }
}
