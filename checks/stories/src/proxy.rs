//! A proxy on loopback that stands for one service in one trajectory, and injects its faults.

use std::io;
use std::net::{self, Ipv4Addr, Shutdown};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::connect_info::Connected;
use axum::extract::{self, ConnectInfo, State};
use axum::http::StatusCode;
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};
use axum::serve::IncomingStream;
use bytes::Bytes;
use cookie::Cookie;
use futures_util::stream::{self, StreamExt};
use setpiece_checks::http::{BODY_BYTES, Request, path_under};
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use crate::chaos::{FaultInjector, Kind};

pub const HOST: &str = "127.0.0.1";
/// It is long, since the client's own time limit should end first.
const UPSTREAM_TIMEOUT: Duration = Duration::from_secs(600);
/// Headers that concern one connection, and so are not passed on.
const HOP_BY_HOP: [&str; 7] = [
    "host",
    "connection",
    "keep-alive",
    "transfer-encoding",
    "te",
    "upgrade",
    "expect",
];

/// It stops, with its connections, when it is dropped.
pub struct Proxy {
    /// What to use in place of the service's URL.
    pub url: Url,
    _stop: DropGuard,
}

struct Relay {
    service: Url,
    own: Url,
    injector: Arc<Mutex<FaultInjector>>,
    stop: CancellationToken,
}

/// A second handle on a client's socket. A handler must return a response, so this is the only way
/// for it to hang up with none, which is how some faults show.
#[derive(Clone)]
struct Connection(Option<Arc<net::TcpStream>>);

impl Connected<IncomingStream<'_, TcpListener>> for Connection {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        _ = stream.io().set_nodelay(true);
        let handle = stream.io().as_fd().try_clone_to_owned().ok();
        Self(handle.map(|handle| Arc::new(handle.into())))
    }
}

impl Connection {
    fn hang_up(&self) {
        if let Some(socket) = &self.0 {
            _ = socket.shutdown(Shutdown::Both);
        }
    }
}

impl Proxy {
    pub async fn start(service: &Url, injector: Arc<Mutex<FaultInjector>>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = format!("http://{}{}", listener.local_addr()?, service.path());
        let url = Url::parse(&address).map_err(io::Error::other)?;
        let stop = CancellationToken::new();
        let relay = Relay {
            service: service.clone(),
            own: url.clone(),
            injector,
            stop: stop.clone(),
        };
        let app = Router::new()
            .fallback(handle)
            .with_state(Arc::new(relay))
            .into_make_service_with_connect_info::<Connection>();
        let server =
            axum::serve(listener, app).with_graceful_shutdown(stop.clone().cancelled_owned());
        tokio::spawn(server.into_future());
        Ok(Self {
            url,
            _stop: stop.drop_guard(),
        })
    }
}

async fn handle(
    State(relay): State<Arc<Relay>>,
    ConnectInfo(connection): ConnectInfo<Connection>,
    request: extract::Request,
) -> Response {
    if let Some(Ok(response)) = relay.stop.run_until_cancelled(relay.answer(request)).await {
        return response;
    }
    connection.hang_up();
    StatusCode::BAD_GATEWAY.into_response()
}

impl Relay {
    /// An error means that the client is to get no answer.
    async fn answer(&self, request: extract::Request) -> io::Result<Response> {
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, BODY_BYTES)
            .await
            .map_err(io::Error::other)?;
        let faults = self
            .injector
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .faults_for(&self.service, head.method.as_str(), head.uri.path());
        let mut is_cut = false;
        for fault in &faults {
            match fault.kind {
                Kind::Latency => tokio::time::sleep(fault.delay()).await,
                Kind::Timeout => {
                    tokio::time::sleep(fault.delay()).await;
                    return Err(io::ErrorKind::TimedOut.into());
                }
                Kind::Error => return error_response(fault.status()),
                Kind::PartialResponse => is_cut = true,
            }
        }

        // Only the path and the query are taken over, so no request can name another host.
        let mut url = self.service.clone();
        url.set_path(head.uri.path());
        url.set_query(head.uri.query());
        let links = [header::ORIGIN, header::REFERER];
        let request = Request {
            method: head.method,
            headers: passed_on(head.headers, &links, &self.own, &self.service),
            body,
            timeout: UPSTREAM_TIMEOUT,
            ..Request::get(url)
        };
        let upstream = request
            .send_without_decoding()
            .await
            .map_err(io::Error::other)?;

        let length = upstream.body.len();
        let body = if is_cut {
            first_half(upstream.body)?
        } else {
            Body::from(upstream.body)
        };
        let mut response = Response::new(body);
        *response.status_mut() = upstream.status;
        let headers = response.headers_mut();
        // Even a body that is cut promises its whole length.
        headers.insert(header::CONTENT_LENGTH, length.into());
        headers.extend(passed_on(
            with_cookies_for_any_host(upstream.headers),
            &[header::LOCATION],
            &self.service,
            &self.own,
        ));
        Ok(response)
    }
}

/// The headers without those of one connection, and with `links` leading `to` in place of `from`.
fn passed_on(mut headers: HeaderMap, links: &[HeaderName], from: &Url, to: &Url) -> HeaderMap {
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
    let from = from.origin().ascii_serialization();
    let to = to.origin().ascii_serialization();
    for name in links {
        if let Some(link) = headers.get(name).and_then(|link| link.to_str().ok())
            && let Some(rest) = path_under(link, &from)
            && let Ok(rewritten) = HeaderValue::try_from(format!("{to}{rest}"))
        {
            headers.insert(name, rewritten);
        }
    }
    headers
}

/// The client knows only the proxy's address, and would drop a cookie that names the service's domain.
fn with_cookies_for_any_host(mut headers: HeaderMap) -> HeaderMap {
    for (name, value) in &mut headers {
        if name == header::SET_COOKIE
            && let Ok(text) = value.to_str()
            && let Ok(mut cookie) = Cookie::parse(text)
            && cookie.domain().is_some()
        {
            cookie.unset_domain();
            if let Ok(rewritten) = HeaderValue::try_from(cookie.to_string()) {
                *value = rewritten;
            }
        }
    }
    headers
}

fn error_response(status: u16) -> io::Result<Response> {
    let status = StatusCode::from_u16(status).map_err(io::Error::other)?;
    let body = serde_json::json!({ "error": status.to_string() });
    Ok((status, axum::Json(body)).into_response())
}

/// A body that breaks off half way. An empty one has no half, so there nothing at all is sent.
fn first_half(body: Bytes) -> io::Result<Body> {
    let broken = io::Error::from(io::ErrorKind::ConnectionAborted);
    if body.is_empty() {
        return Err(broken);
    }
    let half = stream::iter([Ok(body.slice(..body.len() / 2))]);
    let ending = stream::once(async {
        // The server writes out what it has only when the body makes it wait.
        tokio::task::yield_now().await;
        Err(broken)
    });
    Ok(Body::from_stream(half.chain(ending)))
}
