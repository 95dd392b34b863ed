//! An SDK endpoint that does what a test tells it to, and keeps a ledger of what reached it.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{HeaderMap, Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use ring::hmac;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::sync::lock;
use crate::{free_port, until_true};

/// Every secret that a test hands to Setpiece begins like this, so that it can be searched for.
pub const PLANTED: &str = "PLANTED";
pub const SECRET: &str = "PLANTED-shared-secret";

/// What to do with one call. Unless it says otherwise, the work is done first.
#[derive(Debug, Clone)]
pub enum Act {
    Answer,
    Delay(Duration),
    /// Answers after `Endpoint::release`.
    Hold,
    Reset,
    /// Sends this in place of the reply. `$TOKEN` stands for the teardown token.
    Reply(u16, String),
    /// The same, without doing the work.
    Refuse(u16, String),
    /// Without doing the work.
    Redirect(u16, String),
}

impl Act {
    pub fn error(status: u16, code: &str, message: &str) -> Self {
        let body = json!({ "error": message, "code": code }).to_string();
        if status == 500 || status == 400 {
            Self::Reply(status, body)
        } else {
            Self::Refuse(status, body)
        }
    }
}

#[derive(Debug, Clone)]
pub struct Call {
    pub action: String,
    pub id: String,
    pub path: String,
    /// Null and empty, unless the endpoint keeps details.
    pub body: Value,
    pub headers: HeaderMap,
    pub started: Instant,
    pub ended: Option<Instant>,
    pub was_abandoned: bool,
}

type Rule = Box<dyn FnMut(&Call) -> Act + Send>;

pub struct Ledger {
    pub calls: Vec<Call>,
    /// For each `testRunId`: how many ups made rows, and whether rows are there now.
    pub runs: HashMap<String, (u32, bool)>,
    pub secret: String,
    pub models: Vec<&'static str>,
    pub keeps_details: bool,
    /// How long a connection may idle before it is closed.
    pub keep_alive: Duration,
    scripts: HashMap<&'static str, VecDeque<Act>>,
    rule: Rule,
}

pub struct Endpoint {
    pub port: u16,
    ledger: Arc<Mutex<Ledger>>,
    releases: watch::Sender<()>,
    listening: Option<DropGuard>,
}

impl Endpoint {
    pub async fn start() -> Self {
        let ledger = Ledger {
            calls: Vec::new(),
            runs: HashMap::new(),
            secret: SECRET.into(),
            models: vec!["Shop", "User"],
            keeps_details: true,
            keep_alive: Duration::from_secs(5),
            scripts: HashMap::new(),
            rule: Box::new(|_| Act::Answer),
        };
        let mut endpoint = Self {
            port: free_port(),
            ledger: Arc::new(Mutex::new(ledger)),
            releases: watch::Sender::new(()),
            listening: None,
        };
        endpoint.listen().await;
        endpoint
    }

    pub async fn listen(&mut self) {
        let listener = TcpListener::bind(("127.0.0.1", self.port)).await.unwrap();
        let (ledger, releases, stop) = (
            self.ledger.clone(),
            self.releases.clone(),
            CancellationToken::new(),
        );
        self.listening = Some(stop.clone().drop_guard());
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            while let Ok((stream, _)) = listener.accept().await {
                _ = stream.set_nodelay(true);
                let (ledger, releases) = (ledger.clone(), releases.clone());
                let mut http = hyper::server::conn::http1::Builder::new();
                http.timer(TokioTimer::new())
                    .header_read_timeout(lock(&ledger).keep_alive);
                let service = hyper::service::service_fn(move |request| {
                    respond(ledger.clone(), releases.subscribe(), request)
                });
                tokio::spawn(stop.clone().run_until_cancelled_owned(
                    http.serve_connection(TokioIo::new(stream), service),
                ));
            }
        }));
    }

    pub async fn stop_listening(&mut self) {
        self.listening = None;
        until_true("the endpoint is closed", async || {
            !crate::is_listening(self.port).await
        })
        .await;
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}/{path}", self.port)
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    /// For the next calls with this action, in turn.
    pub fn script(&self, action: &'static str, acts: impl IntoIterator<Item = Act>) {
        self.ledger()
            .scripts
            .entry(action)
            .or_default()
            .extend(acts);
    }

    /// For every call that no script covers.
    pub fn rule(&self, rule: impl FnMut(&Call) -> Act + Send + 'static) {
        self.ledger().rule = Box::new(rule);
    }

    /// Lets the calls that are held now answer.
    pub fn release(&self) {
        self.releases.send_replace(());
    }

    pub fn calls(&self, action: &str) -> Vec<Call> {
        self.ledger()
            .calls
            .iter()
            .filter(|call| call.action == action)
            .cloned()
            .collect()
    }

    pub async fn until_called(&self, action: &str, times: usize) {
        until_true(
            &format!("the endpoint has had {times} `{action}`"),
            async || self.calls(action).len() >= times,
        )
        .await;
    }

    /// The ids whose rows exist.
    pub fn live(&self) -> Vec<String> {
        self.ledger()
            .runs
            .iter()
            .filter(|(_, (_, is_live))| *is_live)
            .map(|(id, _)| id.clone())
            .collect()
    }

    pub async fn until_empty(&self) {
        until_true("no row is left", async || self.live().is_empty()).await;
    }

    pub fn repeated_ups(&self) -> usize {
        let ups = self.calls("up");
        ups.len()
            - ups
                .iter()
                .map(|call| &call.id)
                .collect::<std::collections::HashSet<_>>()
                .len()
    }
}

/// The most of these calls that were in flight at once.
pub fn peak(calls: impl IntoIterator<Item = Call>) -> i32 {
    // The endpoint sees a hang-up a moment after the caller has freed its place.
    let end = |call: &Call| {
        call.ended.unwrap_or_else(Instant::now)
            - if call.was_abandoned {
                Duration::from_secs(1)
            } else {
                Duration::ZERO
            }
    };
    let mut steps: Vec<_> = calls
        .into_iter()
        .filter(|call| end(call) > call.started)
        .flat_map(|call| [(call.started, 1), (end(&call), -1)])
        .collect();
    steps.sort();
    steps
        .iter()
        .fold((0, 0), |(now, most), (_, step)| {
            (now + step, most.max(now + step))
        })
        .1
}

struct InFlight(Arc<Mutex<Ledger>>, usize);

impl Drop for InFlight {
    fn drop(&mut self) {
        lock(&self.0).calls[self.1].ended = Some(Instant::now());
    }
}

async fn respond(
    ledger: Arc<Mutex<Ledger>>,
    mut released: watch::Receiver<()>,
    request: Request<Incoming>,
) -> std::io::Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let body = body
        .collect()
        .await
        .map_err(std::io::Error::other)?
        .to_bytes();
    let (number, act, reply) = lock(&ledger).take(head, &body);
    let _in_flight = InFlight(ledger.clone(), number);
    match act {
        Act::Delay(delay) => tokio::time::sleep(delay).await,
        Act::Hold => _ = released.changed().await,
        _ => {}
    }
    lock(&ledger).calls[number].was_abandoned = false;
    let response = match act {
        Act::Reset => return Err(std::io::ErrorKind::ConnectionReset.into()),
        Act::Redirect(status, location) => Response::builder()
            .status(status)
            .header("location", location)
            .body(String::new()),
        Act::Reply(status, body) | Act::Refuse(status, body) => Response::builder()
            .status(status)
            .body(body.replace("$TOKEN", reply["refsToken"].as_str().unwrap_or_default())),
        _ => Response::builder().body(reply.to_string()),
    };
    Ok(response.map_err(std::io::Error::other)?.map(Full::from))
}

impl Ledger {
    fn take(&mut self, head: hyper::http::request::Parts, bytes: &[u8]) -> (usize, Act, Value) {
        let body =
            setpiece_core::json::lenient(&String::from_utf8_lossy(bytes)).unwrap_or_default();
        let text = |key: &str| body[key].as_str().unwrap_or_default().to_owned();
        let (action, id, given_token) = (text("action"), text("testRunId"), text("refsToken"));
        let signature = head
            .headers
            .get("x-signature")
            .and_then(|signature| hex::decode(signature).ok())
            .unwrap_or_default();
        let token = format!("{PLANTED}-token-{id}");
        let reply = match action.as_str() {
            "up" => {
                json!({ "auth": { "headers": { "Authorization": format!("Bearer {PLANTED}-login-{id}") } }, "refs": body["create"], "refsToken": token })
            }
            "down" => json!({ "ok": true }),
            _ => {
                json!({ "version": "1.0", "schema": { "models": self.models.iter().map(|name| json!({ "name": name, "fields": [] })).collect::<Vec<_>>() } })
            }
        };
        let mut call = Call {
            action,
            id,
            path: head.uri.path().into(),
            body,
            headers: head.headers,
            started: Instant::now(),
            ended: None,
            was_abandoned: true,
        };

        let act = if hmac::verify(
            &hmac::Key::new(hmac::HMAC_SHA256, self.secret.as_bytes()),
            bytes,
            &signature,
        )
        .is_err()
        {
            Act::error(401, "INVALID_SIGNATURE", "Invalid HMAC signature")
        } else if !given_token.is_empty() && given_token != token {
            Act::error(403, "INVALID_REFS_TOKEN", "Invalid refs token")
        } else {
            self.scripts
                .get_mut(call.action.as_str())
                .and_then(VecDeque::pop_front)
                .unwrap_or_else(|| (self.rule)(&call))
        };
        if !matches!(act, Act::Refuse(..) | Act::Redirect(..)) && call.action != "discover" {
            let (ups, is_live) = self.runs.entry(call.id.clone()).or_default();
            (*ups, *is_live) = (*ups + u32::from(call.action == "up"), call.action == "up");
        }
        if !self.keeps_details {
            (call.body, call.headers) = Default::default();
        }
        self.calls.push(call);
        (self.calls.len() - 1, act, reply)
    }
}
