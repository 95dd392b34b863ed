//! The commands `service`, `hint`, `page` and `check`, by which scripts and repairers reach a drill.
//!
//! Each is a script that runs this program, which sends the words over the attempt's Unix socket.

use std::cell::Cell;
use std::io;

use setpiece_checks::error::describe;
use setpiece_common::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc::UnboundedSender;

use crate::error::AttemptError;
use crate::logs;
use crate::manifest::Service;
use crate::ports::url_of;
use crate::services::Services;
use crate::workspace::Workspace;

const REQUEST_BYTES: u64 = 1 << 16;

/// What goes back over the socket: the text to print, or the reason for a refusal.
type Reply = Result<String, String>;

#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error("this works only inside a drill")]
    OutsideDrill,
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("usage: service status | service start|stop|restart|logs NAME…")]
    Usage,
    #[error("there are no more hints")]
    NoMoreHints,
    #[error("this drill runs in containers: use `docker compose`")]
    InContainers,
    #[error("only a player may ask the verifier")]
    NotAPlayer,
    #[error(transparent)]
    Failed(#[from] AttemptError),
}

/// Sends a command to the drill that this process runs in, and gives the text to print.
pub async fn send(words: &[String]) -> Result<String, ControlError> {
    let socket = std::env::var_os("DRILL_SOCKET").ok_or(ControlError::OutsideDrill)?;
    let mut stream = UnixStream::connect(socket).await?;
    stream.write_all(&serde_json::to_vec(words)?).await?;
    stream.shutdown().await?;
    let mut reply = Vec::new();
    stream.read_to_end(&mut reply).await?;
    serde_json::from_slice::<Reply>(&reply)?.map_err(ControlError::Refused)
}

/// A player's `check`, which is waiting for its answer.
pub(crate) struct CheckRequest(UnixStream);

impl CheckRequest {
    pub async fn answer(mut self, failure: Option<String>) {
        let reply: Reply = match failure {
            Some(failure) => Err(format!("not repaired yet. {failure}")),
            None => Ok(
                "It works for now. Leave the shell to see if that outlasts a restart and a reboot."
                    .into(),
            ),
        };
        // The player may have stopped waiting.
        _ = self.0.write_all(json::text(&reply).as_bytes()).await;
    }
}

pub(crate) struct ControlServer<'a> {
    pub workspace: &'a Workspace,
    pub services: &'a Services<'a>,
    pub briefing: String,
    pub hints: &'a [String],
    pub hints_used: Cell<usize>,
    /// `None` for a script or an agent, which could probe the verifier until a shortcut passes.
    pub check_requests: Option<UnboundedSender<CheckRequest>>,
}

impl ControlServer<'_> {
    /// Answers one command at a time, and never returns.
    pub async fn serve(&self, listener: UnixListener) {
        loop {
            // After an error the caller has gone, or sees the broken connection.
            _ = self.serve_one(&listener).await;
        }
    }

    async fn serve_one(&self, listener: &UnixListener) -> io::Result<()> {
        let (mut stream, _) = listener.accept().await?;
        let mut request = Vec::new();
        (&mut stream)
            .take(REQUEST_BYTES)
            .read_to_end(&mut request)
            .await?;
        let words: Vec<String> = serde_json::from_slice(&request)?;
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        // It is answered elsewhere, since the drill's `check.sh` may call `service` meanwhile.
        if let (["check"], Some(requests)) = (words.as_slice(), &self.check_requests) {
            _ = requests.send(CheckRequest(stream));
            return Ok(());
        }
        let reply: Reply = self.answer(&words).await.map_err(|error| describe(&error));
        stream.write_all(&serde_json::to_vec(&reply)?).await
    }

    async fn answer(&self, words: &[&str]) -> Result<String, Refusal> {
        match words {
            ["page"] => Ok(self.briefing.clone()),
            ["check"] => Err(Refusal::NotAPlayer),
            ["hint"] => self.next_hint(),
            ["service", ..] if self.services.list.is_empty() => Err(Refusal::InContainers),
            ["service"] | ["service", "status"] => self.status(),
            ["service", "logs", names @ ..] if !names.is_empty() => self.logs(names),
            [
                "service",
                action @ ("start" | "stop" | "restart"),
                names @ ..,
            ] if !names.is_empty() => {
                for name in names {
                    self.services.find(name)?;
                }
                let is_named = |service: &Service| names.contains(&service.name.as_str());
                if matches!(*action, "stop" | "restart") {
                    self.services.stop_all(is_named).await;
                }
                if matches!(*action, "start" | "restart") {
                    self.services.start_all(is_named).await?;
                }
                Ok(String::new())
            }
            _ => Err(Refusal::Usage),
        }
    }

    fn next_hint(&self) -> Result<String, Refusal> {
        let used = self.hints_used.get();
        let hint = self.hints.get(used).ok_or(Refusal::NoMoreHints)?;
        self.hints_used.set(used + 1);
        Ok(format!("Hint {} of {}: {hint}", used + 1, self.hints.len()))
    }

    fn status(&self) -> Result<String, Refusal> {
        let mut lines = Vec::new();
        for service in self.services.list {
            let state = if self.services.is_running(service) {
                "running"
            } else {
                "not running"
            };
            let url = url_of(self.workspace, &service.name)?;
            lines.push(format!("{:<14}{state:<13}{url}", service.name));
        }
        Ok(lines.join("\n"))
    }

    fn logs(&self, names: &[&str]) -> Result<String, Refusal> {
        let mut ends = Vec::new();
        for name in names {
            ends.push(logs::end_of(self.workspace, self.services.find(name)?, 40));
        }
        Ok(ends.join("\n"))
    }
}
