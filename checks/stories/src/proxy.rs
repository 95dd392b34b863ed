//! A proxy on loopback that stands for one service in one trajectory, and injects its faults.

use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::chaos::{Dice, Kind};
use setpiece_checks::http::{BODY_BYTES, Request, path_under};

pub const HOST: &str = "127.0.0.1";
/// The client's own patience should end first.
const UPSTREAM_TIMEOUT: Duration = Duration::from_secs(600);

type Reply = hyper::Response<StreamBody<BoxStream<'static, io::Result<Frame<Bytes>>>>>;

/// It stops, with its connections, when it is dropped.
pub struct Proxy {
    /// What to use in place of the service's URL.
    pub url: Url,
    _serving: AbortOnDropHandle<()>,
}

struct Relay {
    service: Url,
    own: Url,
    dice: Arc<Mutex<Dice>>,
}

impl Proxy {
    pub async fn start(service: &Url, dice: Arc<Mutex<Dice>>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url: Url = format!("http://{}{}", listener.local_addr()?, service.path())
            .parse()
            .map_err(io::Error::other)?;
        let relay = Arc::new(Relay {
            service: service.clone(),
            own: url.clone(),
            dice,
        });
        let serving = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                let relay = relay.clone();
                _ = socket.set_nodelay(true);
                connections.spawn(async move {
                    let service = service_fn(|request| relay.answer(request));
                    // An error closes the connection, which is how some faults show.
                    _ = hyper::server::conn::http1::Builder::new()
                        .serve_connection(TokioIo::new(socket), service)
                        .await;
                });
            }
        });
        Ok(Self {
            url,
            _serving: AbortOnDropHandle::new(serving),
        })
    }
}

impl Relay {
    async fn answer(&self, request: hyper::Request<Incoming>) -> io::Result<Reply> {
        let (head, body) = request.into_parts();
        let body = Limited::new(body, BODY_BYTES)
            .collect()
            .await
            .map_err(io::Error::other)?
            .to_bytes();
        let faults = self
            .dice
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .roll(&self.service, head.method.as_str(), head.uri.path());
        for fault in &faults {
            match fault.kind {
                Kind::Latency => tokio::time::sleep(fault.delay()).await,
                Kind::Timeout => {
                    tokio::time::sleep(fault.delay()).await;
                    return Err(io::ErrorKind::TimedOut.into());
                }
                Kind::Error => return refusal(fault.status()),
                Kind::PartialResponse => {}
            }
        }

        // Only the path and the query are taken over, so no request can name another host.
        let mut url = self.service.clone();
        url.set_path(head.uri.path());
        url.set_query(head.uri.query());
        let headers = passed_on(
            head.headers,
            &[header::ORIGIN, header::REFERER],
            &self.own,
            &self.service,
        );
        let request = Request {
            method: head.method,
            url,
            headers,
            body,
            timeout: UPSTREAM_TIMEOUT,
        };
        let response = request.send().await.map_err(io::Error::other)?;

        let is_cut = faults
            .iter()
            .any(|fault| fault.kind == Kind::PartialResponse);
        let mut reply = reply(response.body, is_cut)?;
        *reply.status_mut() = response.status;
        reply.headers_mut().extend(passed_on(
            response.headers,
            &[header::LOCATION],
            &self.service,
            &self.own,
        ));
        Ok(reply)
    }
}

/// Without what concerns one connection, and with these headers' links leading `to` in place of `from`.
fn passed_on(mut headers: HeaderMap, links: &[HeaderName], from: &Url, to: &Url) -> HeaderMap {
    for name in [
        "host",
        "connection",
        "keep-alive",
        "transfer-encoding",
        "te",
        "upgrade",
        "expect",
    ] {
        headers.remove(name);
    }
    let (from, to) = (
        from.origin().ascii_serialization(),
        to.origin().ascii_serialization(),
    );
    for name in links {
        let rest = headers
            .get(name)
            .and_then(|link| path_under(link.to_str().ok()?, &from));
        if let Some(link) = rest.and_then(|rest| HeaderValue::try_from(format!("{to}{rest}")).ok())
        {
            headers.insert(name, link);
        }
    }
    headers
}

fn refusal(status: u16) -> io::Result<Reply> {
    let status = hyper::StatusCode::from_u16(status).map_err(io::Error::other)?;
    let mut reply = reply(
        serde_json::json!({ "error": status.to_string() })
            .to_string()
            .into(),
        false,
    )?;
    *reply.status_mut() = status;
    reply.headers_mut().insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    );
    Ok(reply)
}

/// One that is cut promises the whole body and ends half way. If there is no body, nothing is sent.
fn reply(body: Bytes, is_cut: bool) -> io::Result<Reply> {
    let broken = || io::Error::from(io::ErrorKind::ConnectionAborted);
    if is_cut && body.is_empty() {
        return Err(broken());
    }
    let sent = body.slice(..if is_cut { body.len() / 2 } else { body.len() });
    let ending = stream::iter(is_cut.then(broken)).then(async |error| {
        // hyper writes out what it has only when the body makes it wait.
        tokio::task::yield_now().await;
        Err(error)
    });
    let mut reply = Reply::new(StreamBody::new(
        stream::iter([Ok(Frame::data(sent))]).chain(ending).boxed(),
    ));
    reply
        .headers_mut()
        .insert(header::CONTENT_LENGTH, body.len().into());
    Ok(reply)
}
