//! The DevTools protocol over a socket: JSON messages, each ended by a zero byte.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chromiumoxide_types::Command;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use setpiece_common::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, oneshot};

use crate::error::BrowserError;

/// It is longer than a page may take to load, so that a slow page is not taken for a stuck browser.
const ANSWER_TIME: Duration = Duration::from_secs(45);

/// A way to send commands, either to the browser itself or to one of its tabs.
#[derive(Clone)]
pub(crate) struct Session {
    /// `None` is the browser itself.
    id: Option<String>,
    outgoing: mpsc::UnboundedSender<String>,
    routes: Arc<Mutex<Routes>>,
}

/// Its parameters stay plain JSON. Each release of Chrome adds values that strict types would refuse.
pub(crate) struct Event {
    pub method: String,
    pub params: Value,
}

/// Who is waiting for which incoming message.
#[derive(Default)]
struct Routes {
    last_call: u64,
    calls: HashMap<u64, oneshot::Sender<Value>>,
    events_by_session: HashMap<String, mpsc::UnboundedSender<Event>>,
    has_ended: bool,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Session {
    pub fn connect(socket: std::os::unix::net::UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let (reader, writer) = UnixStream::from_std(socket)?.into_split();
        let (outgoing, queued) = mpsc::unbounded_channel();
        let routes = Arc::<Mutex<Routes>>::default();
        tokio::spawn(write_messages(writer, queued));
        tokio::spawn(read_messages(reader, routes.clone()));
        Ok(Self {
            id: None,
            outgoing,
            routes,
        })
    }

    /// The session of a tab that has been attached to, and its events.
    pub fn of_tab(&self, id: String) -> (Self, mpsc::UnboundedReceiver<Event>) {
        let (sender, events) = mpsc::unbounded_channel();
        lock(&self.routes)
            .events_by_session
            .insert(id.clone(), sender);
        let session = Self {
            id: Some(id),
            ..self.clone()
        };
        (session, events)
    }

    /// Sends a command at once. Its answer need not be waited for.
    pub fn send(&self, command: impl Command) -> oneshot::Receiver<Value> {
        let (sender, answer) = oneshot::channel();
        let mut routes = lock(&self.routes);
        if routes.has_ended {
            return answer;
        }
        routes.last_call += 1;
        let call = routes.last_call;
        routes.calls.insert(call, sender);
        let mut message = json!({ "id": call, "method": command.identifier(), "params": command });
        if let Some(id) = &self.id {
            message["sessionId"] = id.as_str().into();
        }
        _ = self.outgoing.send(format!("{message}\0"));
        answer
    }

    pub async fn call<C: Command>(&self, command: C) -> Result<C::Response, BrowserError> {
        self.call_as(command).await
    }

    /// As `call`, for an answer that is read into a more lenient type than the protocol's own.
    pub async fn call_as<T: DeserializeOwned>(
        &self,
        command: impl Command,
    ) -> Result<T, BrowserError> {
        let method = command.identifier().into_owned();
        let mut answer = match tokio::time::timeout(ANSWER_TIME, self.send(command)).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(_)) => return Err(BrowserError::Ended),
            Err(_) => return Err(BrowserError::NoAnswer(method)),
        };
        if let Some(error) = answer.get("error") {
            let message = json::plain(&error["message"]);
            return Err(BrowserError::Refused { method, message });
        }
        serde_json::from_value(answer["result"].take())
            .map_err(|source| BrowserError::Unreadable { method, source })
    }
}

async fn write_messages(mut socket: OwnedWriteHalf, mut queued: mpsc::UnboundedReceiver<String>) {
    while let Some(message) = queued.recv().await {
        if socket.write_all(message.as_bytes()).await.is_err() {
            return;
        }
    }
}

async fn read_messages(socket: OwnedReadHalf, routes: Arc<Mutex<Routes>>) {
    let mut messages = BufReader::new(socket).split(0);
    while let Ok(Some(bytes)) = messages.next_segment().await {
        // A page's text may hold half of a surrogate pair, which strict JSON does not allow.
        if let Ok(message) = json::lenient(&String::from_utf8_lossy(&bytes)) {
            lock(&routes).deliver(message);
        }
    }
    // Dropping the senders tells all who wait that the browser has ended.
    *lock(&routes) = Routes {
        has_ended: true,
        ..Routes::default()
    };
}

impl Routes {
    fn deliver(&mut self, mut message: Value) {
        if let Some(call) = message["id"].as_u64() {
            if let Some(caller) = self.calls.remove(&call) {
                _ = caller.send(message);
            }
            return;
        }
        let event = Event {
            method: json::plain(&message["method"]),
            params: message["params"].take(),
        };
        if event.method == "Target.detachedFromTarget" {
            let session = json::plain(&event.params["sessionId"]);
            self.events_by_session.remove(&session);
        } else if let Some(session) = message["sessionId"].as_str()
            && let Some(listener) = self.events_by_session.get(session)
        {
            _ = listener.send(event);
        }
    }
}
