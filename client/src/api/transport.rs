//! Carrying one request to the API, and its response back.

use std::fmt::Display;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use bytes::Bytes;
use setpiece_common::http::read_capped;
use tower::ServiceExt;
use url::Url;

use crate::error::{Error, Result};

#[derive(Clone)]
pub enum Transport {
    /// The API's routes are called in this process, with no network.
    Embedded(Router),
    Remote {
        http: reqwest::Client,
        authorization: Option<HeaderValue>,
    },
}

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// How long a server has to answer. An embedded API has no connection that could be lost.
    pub timeout: Option<Duration>,
}

pub struct Response {
    pub status: StatusCode,
    pub text: String,
}

impl Transport {
    pub async fn send(&self, request: &Request) -> Result<Response> {
        let (status, body) = match self {
            Self::Embedded(router) => call_router(router, request).await?,
            Self::Remote {
                http,
                authorization,
            } => call_server(http, authorization.as_ref(), request)
                .await
                .map_err(|error| request.network_error(&error))?,
        };
        let text = String::from_utf8(body.into()).map_err(|error| request.no_answer(&error))?;
        Ok(Response { status, text })
    }
}

async fn call_router(router: &Router, request: &Request) -> Result<(StatusCode, Bytes)> {
    let mut incoming = axum::http::Request::builder()
        .method(&request.method)
        .uri(&request.url[url::Position::BeforePath..])
        .body(Body::from(request.body.clone()))
        .map_err(|error| request.no_answer(&error))?;
    *incoming.headers_mut() = request.headers.clone();

    let Ok(response) = router.clone().oneshot(incoming).await;
    let status = response.status();
    let body = axum::body::to_bytes(response.into_body(), usize::MAX)
        .await
        .map_err(|error| request.no_answer(&error))?;
    Ok((status, body))
}

async fn call_server(
    http: &reqwest::Client,
    authorization: Option<&HeaderValue>,
    request: &Request,
) -> reqwest::Result<(StatusCode, Bytes)> {
    let mut outgoing = http
        .request(request.method.clone(), request.url.clone())
        .headers(request.headers.clone())
        .body(request.body.clone());
    if let Some(authorization) = authorization {
        outgoing = outgoing.header(header::AUTHORIZATION, authorization);
    }
    if let Some(timeout) = request.timeout {
        outgoing = outgoing.timeout(timeout);
    }

    let mut response = outgoing.send().await?;
    let mut body = Vec::new();
    // The server is the caller's own, so its answers have no limit.
    read_capped(&mut response, &mut body, usize::MAX).await?;
    Ok((response.status(), body.into()))
}

impl Request {
    /// The scheme, host and port that this request goes to.
    pub fn server(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    fn network_error(&self, error: &reqwest::Error) -> Error {
        let cause = setpiece_common::http::cause(error);
        if !error.is_connect() {
            return self.no_answer(&cause);
        }
        Error::CannotConnect {
            server: self.server(),
            cause,
        }
    }

    fn no_answer(&self, cause: &dyn Display) -> Error {
        Error::NoAnswer {
            server: self.server(),
            cause: cause.to_string(),
        }
    }
}
