//! Passing one request on to the service, and its answer back as it comes.

use std::io;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use axum::body::Body;
use axum::extract;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use setpiece_checks::http::BODY_BYTES;
use setpiece_common::http::Clients;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::headers::{passed_on, with_cookies_for_any_host};
use crate::chaos::{FaultInjector, Kind};

/// A stream may have no end, so one that is to be cut in half is read for no longer than this.
const STREAM_TIME: Duration = Duration::from_secs(2);

static CLIENTS: LazyLock<Clients> = LazyLock::new(Clients::default);

pub(super) struct Relay {
    pub service: Url,
    pub own: Url,
    pub injector: Arc<Mutex<FaultInjector>>,
    pub stop: CancellationToken,
}

impl Relay {
    /// An error means that the client is to get no answer.
    pub async fn answer(&self, mut request: extract::Request) -> io::Result<Response> {
        let upgrade = hyper::upgrade::on(&mut request);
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

        let upstream = self.forward(head, body).await.map_err(io::Error::other)?;
        let mut response = Response::new(Body::empty());
        *response.status_mut() = upstream.status();
        *response.headers_mut() = passed_on(
            with_cookies_for_any_host(upstream.headers().clone()),
            &[header::LOCATION],
            &self.service,
            &self.own,
        );
        if is_cut {
            let body = start_of(upstream).await;
            // Even a body that is cut promises its whole length.
            let length = response.headers_mut().entry(header::CONTENT_LENGTH);
            length.or_insert(body.len().into());
            *response.body_mut() = first_half(body)?;
        } else if upstream.status() == StatusCode::SWITCHING_PROTOCOLS {
            let tunnel = join_sockets(upgrade, upstream);
            tokio::spawn(self.stop.clone().run_until_cancelled_owned(tunnel));
        } else {
            let body = Body::new(reqwest::Body::from(upstream)).into_data_stream();
            let until_stopped = body.take_until(self.stop.clone().cancelled_owned());
            *response.body_mut() = Body::from_stream(until_stopped);
        }
        Ok(response)
    }

    async fn forward(&self, head: Parts, body: Bytes) -> reqwest::Result<reqwest::Response> {
        // Only the path and the query are taken over, so no request can name another host.
        let mut url = self.service.clone();
        url.set_path(head.uri.path());
        url.set_query(head.uri.query());
        let client = CLIENTS.for_url(&url)?;
        let links = [header::ORIGIN, header::REFERER];
        let headers = passed_on(head.headers, &links, &self.own, &self.service);
        let request = client.request(head.method, url).headers(headers);
        request.body(body).send().await
    }
}

/// Copies a WebSocket's bytes both ways, until either side closes it.
async fn join_sockets(client: OnUpgrade, upstream: reqwest::Response) -> io::Result<()> {
    let mut service = upstream.upgrade().await.map_err(io::Error::other)?;
    let mut client = TokioIo::new(client.await.map_err(io::Error::other)?);
    tokio::io::copy_bidirectional(&mut client, &mut service).await?;
    Ok(())
}

/// As much of the body as comes within `STREAM_TIME`, which for most is all of it.
async fn start_of(mut upstream: reqwest::Response) -> Bytes {
    let mut body = Vec::new();
    let reading = async {
        while body.len() < BODY_BYTES
            && let Ok(Some(chunk)) = upstream.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    };
    _ = tokio::time::timeout(STREAM_TIME, reading).await;
    body.into()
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
