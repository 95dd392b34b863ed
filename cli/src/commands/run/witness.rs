//! Telling a signal to our whole process group from one to this process alone.
//!
//! The system does not say which it was. So an idle `cat` waits in our group: if a signal has ended
//! it, that signal went to the group.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::timeout;

/// A `cat` that has been stopped neither answers nor dies.
const ANSWER_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Witness {
    /// It is `None` on a machine with no `cat`. Every signal is then taken to be for us alone.
    cat: Option<Child>,
}

impl Witness {
    pub fn start() -> Self {
        let cat = Command::new("cat")
            .arg("-u")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        Self { cat: cat.ok() }
    }

    /// Whether our group has been signalled since this was last asked.
    pub async fn was_signalled(&mut self) -> bool {
        let Some(cat) = &mut self.cat else {
            return false;
        };
        // A process cannot answer with a fatal signal pending, even if it has not died of it yet.
        let has_ended = matches!(timeout(ANSWER_TIMEOUT, echo(cat)).await, Ok(Err(_)));
        if has_ended {
            let ended = std::mem::replace(self, Self::start());
            ended.stop().await;
        }
        has_ended
    }

    pub async fn stop(self) {
        if let Some(mut cat) = self.cat {
            _ = cat.kill().await;
        }
    }
}

async fn echo(cat: &mut Child) -> io::Result<()> {
    let input = cat.stdin.as_mut().expect("the input is a pipe");
    input.write_u8(b'\n').await?;
    let output = cat.stdout.as_mut().expect("the output is a pipe");
    output.read_u8().await?;
    Ok(())
}
