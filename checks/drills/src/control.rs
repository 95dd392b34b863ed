//! The commands `service`, `hint` and `page`, by which a drill's scripts and its repairer reach it.

use std::cell::Cell;
use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use super::manifest::Service;
use super::services::{Services, url_of};
use super::world::{Result, World};

const USAGE: &str = "usage: service status | service start|stop|restart|logs NAME…";

pub struct Control<'a> {
    pub world: &'a World,
    pub services: &'a Services<'a>,
    pub list: &'a [Service],
    pub briefing: String,
    pub hints: &'a [String],
    pub hints_used: Cell<usize>,
}

/// Sends a command to the drill that this process runs in.
pub async fn ask(words: &[String]) -> io::Result<Result<String>> {
    let socket = std::env::var_os("DRILL_SOCKET")
        .ok_or_else(|| io::Error::other("this works only inside a drill"))?;
    let (mut stream, mut answer) = (UnixStream::connect(socket).await?, Vec::new());
    stream.write_all(&serde_json::to_vec(words)?).await?;
    stream.shutdown().await?;
    stream.read_to_end(&mut answer).await?;
    Ok(serde_json::from_slice(&answer)?)
}

impl Control<'_> {
    /// One command at a time. Never returns.
    pub async fn serve(&self, listener: UnixListener) {
        loop {
            let serve_one = async {
                let (mut stream, mut request) = (listener.accept().await?.0, Vec::new());
                (&mut stream)
                    .take(1 << 16)
                    .read_to_end(&mut request)
                    .await?;
                let words: Vec<String> = serde_json::from_slice(&request)?;
                stream
                    .write_all(&serde_json::to_vec(
                        &self
                            .answer(&words.iter().map(String::as_str).collect::<Vec<_>>())
                            .await,
                    )?)
                    .await
            };
            // The caller has gone, or sees the broken connection.
            _ = serve_one.await;
        }
    }

    async fn answer(&self, words: &[&str]) -> Result<String> {
        match words {
            ["page"] => Ok(self.briefing.clone()),
            ["hint"] => {
                let hint = self
                    .hints
                    .get(self.hints_used.get())
                    .ok_or("there are no more hints")?;
                self.hints_used.update(|used| used + 1);
                Ok(format!(
                    "Hint {} of {}: {hint}",
                    self.hints_used.get(),
                    self.hints.len()
                ))
            }
            ["service", ..] if self.list.is_empty() => {
                Err("this drill runs in containers: use `docker compose`".into())
            }
            ["service"] | ["service", "status"] => {
                let line = |it: &Service| {
                    Ok(format!(
                        "{:<14}{:<13}{}",
                        it.name,
                        if self.services.is_running(it) {
                            "running"
                        } else {
                            "not running"
                        },
                        url_of(self.world, &it.name)?
                    ))
                };
                Ok(self
                    .list
                    .iter()
                    .map(line)
                    .collect::<Result<Vec<_>>>()?
                    .join("\n"))
            }
            [
                "service",
                action @ ("start" | "stop" | "restart" | "logs"),
                names @ ..,
            ] if !names.is_empty() => {
                let named = names
                    .iter()
                    .map(|name| self.services.find(name))
                    .collect::<Result<Vec<_>>>()?;
                if matches!(*action, "stop" | "restart") {
                    self.services
                        .stop_all(|service| names.contains(&service.name.as_str()))
                        .await;
                }
                if matches!(*action, "start" | "restart") {
                    self.services
                        .start_all(|service| names.contains(&service.name.as_str()))
                        .await?;
                }
                Ok(named
                    .iter()
                    .filter(|_| *action == "logs")
                    .map(|service| self.services.log(service, 40))
                    .collect::<Vec<_>>()
                    .join("\n"))
            }
            _ => Err(USAGE.into()),
        }
    }
}
