//! An SDK endpoint that does what a test tells it to, and keeps a ledger of what reached it.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{HeaderMap, Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use rand::distr::{Alphanumeric, SampleString};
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
    /// Answers 429 with this `Retry-After`, without doing the work.
    Throttle(u64),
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
    /// Each `testRunId` whose rows exist now.
    pub live: HashSet<String>,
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
            live: HashSet::new(),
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
        let stop = CancellationToken::new();
        self.listening = Some(stop.clone().drop_guard());
        let accepting = accept(
            listener,
            self.ledger.clone(),
            self.releases.clone(),
            stop.clone(),
        );
        tokio::spawn(stop.run_until_cancelled_owned(accepting));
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
        self.ledger().live.iter().cloned().collect()
    }

    pub fn has_rows_of(&self, id: &str) -> bool {
        self.ledger().live.contains(id)
    }

    pub async fn until_removed(&self, id: &str) {
        let what = format!("the rows of {id} are removed");
        until_true(&what, async || !self.has_rows_of(id)).await;
    }

    pub async fn until_empty(&self) {
        until_true("no row is left", async || self.live().is_empty()).await;
    }

    pub fn repeated_ups(&self) -> usize {
        let ups = self.calls("up");
        let ids: HashSet<&String> = ups.iter().map(|call| &call.id).collect();
        ups.len() - ids.len()
    }
}

/// The most of these calls that were in flight at once.
pub fn peak(calls: impl IntoIterator<Item = Call>) -> i32 {
    let mut changes = Vec::new();
    for call in calls {
        let mut ended = call.ended.unwrap_or_else(Instant::now);
        // The endpoint sees a hang-up a moment after the caller has freed its place.
        if call.was_abandoned {
            ended -= Duration::from_secs(1);
        }
        if ended > call.started {
            changes.push((call.started, 1));
            changes.push((ended, -1));
        }
    }
    changes.sort();

    let mut in_flight = 0;
    let mut most = 0;
    for (_, change) in changes {
        in_flight += change;
        most = most.max(in_flight);
    }
    most
}

/// Serves each connection until `stop` is cancelled. It uses hyper directly, because a test must be
/// able to reset a connection and to set how long one may idle.
async fn accept(
    listener: TcpListener,
    ledger: Arc<Mutex<Ledger>>,
    releases: watch::Sender<()>,
    stop: CancellationToken,
) {
    while let Ok((stream, _)) = listener.accept().await {
        _ = stream.set_nodelay(true);
        let keep_alive = lock(&ledger).keep_alive;
        let ledger = ledger.clone();
        let releases = releases.clone();
        let service =
            service_fn(move |request| respond(ledger.clone(), releases.subscribe(), request));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(keep_alive)
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(stop.clone().run_until_cancelled_owned(connection));
    }
}

/// Notes the end of a call when it is dropped, which also happens if the caller hangs up.
struct InFlight {
    ledger: Arc<Mutex<Ledger>>,
    number: usize,
}

impl Drop for InFlight {
    fn drop(&mut self) {
        lock(&self.ledger).calls[self.number].ended = Some(Instant::now());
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
    let (number, act, reply) = lock(&ledger).receive(head, &body);
    let _in_flight = InFlight {
        ledger: ledger.clone(),
        number,
    };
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
        Act::Throttle(seconds) => Response::builder()
            .status(429)
            .header("retry-after", seconds)
            .body(String::new()),
        Act::Reply(status, body) | Act::Refuse(status, body) => {
            let token = reply["refsToken"].as_str().unwrap_or_default();
            Response::builder()
                .status(status)
                .body(body.replace("$TOKEN", token))
        }
        _ => Response::builder().body(reply.to_string()),
    };
    Ok(response.map_err(std::io::Error::other)?.map(Full::from))
}

impl Ledger {
    /// Records a call and does its work. Returns the call's number, what to do with it, and the
    /// usual reply.
    fn receive(&mut self, head: hyper::http::request::Parts, bytes: &[u8]) -> (usize, Act, Value) {
        let body =
            setpiece_common::json::lenient(&String::from_utf8_lossy(bytes)).unwrap_or_default();
        let mut call = Call {
            action: body["action"].as_str().unwrap_or_default().to_owned(),
            id: body["testRunId"].as_str().unwrap_or_default().to_owned(),
            path: head.uri.path().into(),
            body,
            headers: head.headers,
            started: Instant::now(),
            ended: None,
            was_abandoned: true,
        };
        let reply = self.usual_reply(&call);
        let act = self.choose_act(&call, bytes);

        let does_the_work = !matches!(act, Act::Refuse(..) | Act::Redirect(..) | Act::Throttle(_));
        if does_the_work && call.action == "up" {
            self.live.insert(call.id.clone());
        } else if does_the_work && call.action == "down" {
            self.live.remove(&call.id);
        }
        if !self.keeps_details {
            call.body = Value::Null;
            call.headers = HeaderMap::new();
        }
        self.calls.push(call);
        (self.calls.len() - 1, act, reply)
    }

    fn usual_reply(&self, call: &Call) -> Value {
        match call.action.as_str() {
            "up" => json!({
                "auth": { "headers": { "Authorization": format!("Bearer {PLANTED}-login-{}", call.id) } },
                "refs": call.body["create"],
                "refsToken": refs_token(&call.id),
            }),
            "down" => json!({ "ok": true }),
            _ => {
                let mut models = Vec::new();
                for name in &self.models {
                    models.push(json!({ "name": name, "fields": [] }));
                }
                json!({ "version": "1.0", "schema": { "models": models } })
            }
        }
    }

    fn choose_act(&mut self, call: &Call, bytes: &[u8]) -> Act {
        if !self.is_signed(call, bytes) {
            return Act::error(401, "INVALID_SIGNATURE", "Invalid HMAC signature");
        }
        let given_token = call.body["refsToken"].as_str().unwrap_or_default();
        if !given_token.is_empty() && given_token != refs_token(&call.id) {
            return Act::error(403, "INVALID_REFS_TOKEN", "Invalid refs token");
        }
        if let Some(script) = self.scripts.get_mut(call.action.as_str())
            && let Some(act) = script.pop_front()
        {
            return act;
        }
        (self.rule)(call)
    }

    fn is_signed(&self, call: &Call, bytes: &[u8]) -> bool {
        let Some(Ok(signature)) = call.headers.get("x-signature").map(hex::decode) else {
            return false;
        };
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.secret.as_bytes());
        hmac::verify(&key, bytes, &signature).is_ok()
    }
}

/// The teardown token that the endpoint gives for this `testRunId`, and expects back.
pub fn refs_token(id: &str) -> String {
    format!("{PLANTED}-token-{id}")
}

/// Text for a large reply. It is random, so it stays large when it is compressed.
pub fn noise(length: usize) -> String {
    Alphanumeric.sample_string(&mut rand::rng(), length)
}
