//! The one way in which commands reach Setpiece: the API, on a server or in this process.

use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use axum::Router;
use axum::http::{HeaderName, HeaderValue, Method, Request, StatusCode, header};
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use setpiece_api::problem::Problem;
use setpiece_common::http::Clients;
use setpiece_core::settings::variable;
use setpiece_core::{endpoint, json};
use tower::ServiceExt;
use url::Url;

use crate::exit::usage;
use crate::output;

/// How long work that is under way rides out a server's restart.
pub const RESTART: Duration = Duration::from_secs(90);
/// An answer may take this much longer than the wait that was asked for.
const SLACK: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub enum Client {
    Embedded(Router),
    Remote {
        http: reqwest::Client,
        base: Url,
        authorization: Option<HeaderValue>,
    },
}

pub struct Call<'a> {
    client: &'a Client,
    method: Method,
    path: Url,
    headers: Vec<(HeaderName, HeaderValue)>,
    body: Bytes,
    patience: Duration,
    timeout: Option<Duration>,
}

/// A successful answer.
pub struct Answer<T> {
    pub value: T,
    pub text: String,
    /// The work goes on.
    pub is_pending: bool,
}

impl Client {
    pub fn remote_from_env() -> Result<Option<Self>> {
        let Some(url) = variable("SETPIECE_URL") else {
            return Ok(None);
        };
        let base = endpoint::parse_url(&url).map_err(|_| {
            usage("SETPIECE_URL must be a server's address, such as https://setpiece.example.com")
        })?;
        let authorization = variable("SETPIECE_TOKEN")
            .map(|token| HeaderValue::try_from(format!("Bearer {token}")));
        let authorization = authorization
            .transpose()
            .map_err(|_| usage("SETPIECE_TOKEN holds characters that no token has"))?;
        Ok(Some(Self::Remote {
            http: Clients::default().for_url(&base)?.clone(),
            base,
            authorization,
        }))
    }

    pub fn is_embedded(&self) -> bool {
        matches!(self, Self::Embedded(_))
    }

    /// Each segment is escaped, so a name can never become another route.
    pub fn call(&self, method: Method, segments: &[&dyn Display]) -> Call<'_> {
        let mut path = match self {
            Self::Remote { base, .. } => base.clone(),
            Self::Embedded(_) => Url::parse("http://embedded").expect("the URL is a constant"),
        };
        if let Ok(mut path) = path.path_segments_mut() {
            path.pop_if_empty().push("v1").extend(
                segments
                    .iter()
                    .map(|segment| keep_dots(segment.to_string())),
            );
        }
        Call {
            client: self,
            method,
            path,
            headers: Vec::new(),
            body: Bytes::new(),
            patience: Duration::from_secs(3),
            timeout: None,
        }
    }

    pub fn get(&self, segments: &[&dyn Display]) -> Call<'_> {
        self.call(Method::GET, segments)
    }

    pub fn post(&self, segments: &[&dyn Display]) -> Call<'_> {
        self.call(Method::POST, segments)
    }

    pub fn put(&self, segments: &[&dyn Display]) -> Call<'_> {
        self.call(Method::PUT, segments)
    }

    pub fn delete(&self, segments: &[&dyn Display]) -> Call<'_> {
        self.call(Method::DELETE, segments)
    }
}

/// URLs drop a segment of `.` or `..`, after which `deployment rm ..` would name the app's route.
fn keep_dots(segment: String) -> String {
    if matches!(segment.as_str(), "" | "." | "..") {
        format!("'{segment}'")
    } else {
        segment
    }
}

impl Call<'_> {
    pub fn query(mut self, name: &str, value: Option<impl Display>) -> Self {
        value.into_iter().for_each(|value| {
            _ = self
                .path
                .query_pairs_mut()
                .append_pair(name, &value.to_string())
        });
        self
    }

    pub fn wait(self, wait: Duration) -> Self {
        self.query("wait", Some(wait.as_secs_f64()))
    }

    /// For a call whose answer depends on no endpoint, so that silence means a lost connection.
    pub fn answered_within(self, wait: Duration) -> Self {
        Self {
            timeout: Some(wait + SLACK),
            ..self.wait(wait)
        }
    }

    pub fn header(mut self, name: &'static str, value: Option<&str>) -> Self {
        self.headers.extend(
            value.and_then(|value| Some((HeaderName::from_static(name), value.parse().ok()?))),
        );
        self
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        self.bytes(json::text(body).into_bytes())
    }

    pub fn bytes(self, body: Vec<u8>) -> Self {
        Self {
            body: body.into(),
            ..self.header("content-type", Some("application/json"))
        }
    }

    /// How long to go on trying while the server or its database is away.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    pub async fn send<T: DeserializeOwned>(self) -> Result<Answer<T>> {
        let is_repeatable = self.method != Method::POST
            || self
                .headers
                .iter()
                .any(|(name, _)| name == "idempotency-key");
        let mut failing_since = None;
        loop {
            let (error, may_repeat) = match self.send_once().await {
                Ok((status, text)) if status.is_success() => {
                    let value = serde_json::from_str(&text).map_err(|_| {
                        anyhow!(
                            "the answer to {} is not one of Setpiece's; check SETPIECE_URL",
                            self.path.path()
                        )
                    })?;
                    return Ok(Answer {
                        value,
                        text,
                        is_pending: status == StatusCode::ACCEPTED,
                    });
                }
                Ok((status, text)) => {
                    let problem = serde_json::from_str::<Problem>(&text).map(anyhow::Error::from);
                    let error = problem.unwrap_or_else(|_| {
                        anyhow!(
                            "{} answered {status}, and is not a Setpiece server that is up",
                            self.path.origin().ascii_serialization()
                        )
                    });
                    (error, is_repeatable && matches!(status.as_u16(), 502..=504))
                }
                Err(error) => {
                    let never_arrived = error
                        .downcast_ref::<reqwest::Error>()
                        .is_some_and(reqwest::Error::is_connect);
                    (
                        anyhow!(
                            "cannot reach the server at {}: {}",
                            self.path.origin().ascii_serialization(),
                            error.root_cause()
                        ),
                        is_repeatable || never_arrived,
                    )
                }
            };
            if failing_since.is_none() && may_repeat && self.patience >= RESTART {
                output::warn(format_args!(
                    "{error}. Trying again for up to {} s",
                    self.patience.as_secs()
                ));
            }
            if !may_repeat
                || failing_since.get_or_insert_with(Instant::now).elapsed() >= self.patience
            {
                return Err(error);
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    pub async fn value<T: DeserializeOwned>(self) -> Result<T> {
        Ok(self.send().await?.value)
    }

    async fn send_once(&self) -> Result<(StatusCode, String)> {
        let (status, body) = match self.client {
            Client::Embedded(router) => {
                let mut request = Request::builder()
                    .method(&self.method)
                    .uri(&self.path[url::Position::BeforePath..])
                    .body(axum::body::Body::from(self.body.clone()))?;
                request.headers_mut().extend(self.headers.clone());
                let response = router.clone().oneshot(request).await?;
                (
                    response.status(),
                    axum::body::to_bytes(response.into_body(), usize::MAX).await?,
                )
            }
            Client::Remote {
                http,
                authorization,
                ..
            } => {
                let mut request = reqwest::Request::new(self.method.clone(), self.path.clone());
                request.headers_mut().extend(
                    self.headers.iter().cloned().chain(
                        authorization
                            .clone()
                            .map(|value| (header::AUTHORIZATION, value)),
                    ),
                );
                (*request.body_mut(), *request.timeout_mut()) =
                    (Some(self.body.clone().into()), self.timeout);
                let response = http.execute(request).await?;
                (response.status(), response.bytes().await?)
            }
        };
        Ok((
            status,
            String::from_utf8(body.into()).context("the answer is not text")?,
        ))
    }
}
