//! Sends signed calls to an endpoint, one attempt each.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION, RETRY_AFTER};
use http::{Method, StatusCode};
use ring::hmac;
use serde::Deserialize;
use setpiece_common::body;
use url::Url;

use super::exchange::{CallKind, Exchange, Recorder};
use super::failure::{Failure, FailureCode, Reach};
use super::local;
use super::reply::Reply;
use super::request::{DISCOVER_REQUEST, DownForm, down_request};
use super::schema::Schema;
use crate::endpoint::{self, SIGNATURE, Target};
use crate::ids::InstanceId;
use crate::limits;
use crate::offload::offload;

const REDIRECTS: usize = 3;

/// Where one call goes, and how long it may take.
pub struct Call<'a> {
    /// The URL, headers and secret.
    pub target: &'a Target,
    /// How long the whole answer may take to arrive.
    pub timeout: Duration,
    /// The caller's trace context, which is passed on.
    pub traceparent: Option<&'a str>,
}

/// An answer to `up` that a `down` can be made from.
pub struct UpAnswer {
    /// The credentials, the records and the teardown token.
    pub reply: Arc<Reply>,
    /// Set if the call failed, although its answer holds a token.
    pub failure: Option<Failure>,
}

/// A request, and what else its reply might quote.
struct Sent<'a> {
    body: Bytes,
    earlier_reply: Option<&'a Reply>,
}

/// Makes calls to SDK endpoints, and keeps connections to them open in between.
#[derive(Default)]
pub struct Client {
    clients: setpiece_common::http::Clients,
}

impl Client {
    /// Asks the endpoint which models it knows. This makes no data, so it is safe to repeat.
    pub async fn discover(
        &self,
        call: Call<'_>,
        recorder: &mut impl Recorder,
    ) -> Result<Schema, Failure> {
        let request = Sent {
            body: DISCOVER_REQUEST.into(),
            earlier_reply: None,
        };
        let mut exchange = self.exchange(CallKind::Discover, &call, &request).await;
        let schema = match exchange.failure.take() {
            Some(failure) => Err(failure),
            None => Schema::parse(&exchange.body),
        };
        exchange.failure = schema.as_ref().err().cloned();
        recorder.record(&exchange);
        schema
    }

    /// Has the endpoint create an instance's data. An error means that no token came back.
    pub async fn up(
        &self,
        call: Call<'_>,
        request: String,
        recorder: &mut impl Recorder,
    ) -> Result<UpAnswer, Failure> {
        let request = Sent {
            body: request.into(),
            earlier_reply: None,
        };
        let mut exchange = self.exchange(CallKind::Up, &call, &request).await;
        let reply = Reply::parse(&exchange.body);
        if exchange.failure.is_none() && !reply.is_sound {
            exchange.failure = Some(unsound(&exchange, &call, &request).await);
        }
        exchange.is_reply = exchange.failure.is_none() || reply.has_token();
        recorder.record(&exchange);
        match exchange.failure {
            Some(failure) if !exchange.is_reply => Err(failure),
            failure => Ok(UpAnswer {
                reply: Arc::new(reply),
                failure,
            }),
        }
    }

    /// Has the endpoint remove the data that `reply` describes.
    pub async fn down(
        &self,
        call: Call<'_>,
        id: InstanceId,
        reply: &Reply,
        form: DownForm,
        recorder: &mut impl Recorder,
    ) -> Result<(), Failure> {
        let kind = match form {
            DownForm::WithRefs => CallKind::Down,
            DownForm::TokenOnly => CallKind::DownWithoutRefs,
        };
        let request = Sent {
            body: down_request(reply, id, form).into(),
            earlier_reply: Some(reply),
        };
        let mut exchange = self.exchange(kind, &call, &request).await;
        // Anything less than `ok: true` may be a proxy's page, with the rows still there.
        if exchange.failure.is_none() && !says_ok(&exchange.body) {
            exchange.failure = Some(unsound(&exchange, &call, &request).await);
        }
        recorder.record(&exchange);
        match exchange.failure {
            Some(failure) => Err(failure),
            None => Ok(()),
        }
    }

    async fn exchange(&self, kind: CallKind, call: &Call<'_>, request: &Sent<'_>) -> Exchange {
        let started = Instant::now();
        let mut status = None;
        let mut retry_after = None;
        let mut body = Vec::new();
        let sending = Box::pin(async {
            let response = self.send(call, &request.body).await?;
            status = Some(response.status());
            retry_after = asked_pause(response.headers());
            read_capped(response, &mut body, call).await
        });
        let mut failure = match tokio::time::timeout(call.timeout, sending).await {
            Ok(sent) => sent.err(),
            Err(_) => Some(Failure::timeout(call.timeout)),
        };
        let duration = started.elapsed();
        let body = Bytes::from(body);
        if failure.is_none()
            && let Some(status) = status
            && !status.is_success()
        {
            let refusal = Box::pin(refusal(status, &body, call, request)).await;
            failure = Some(Failure {
                retry_after,
                ..refusal
            });
        }
        Exchange {
            kind,
            duration,
            status,
            failure,
            body,
            is_reply: false,
        }
    }

    async fn send(&self, call: &Call<'_>, body: &Bytes) -> Result<reqwest::Response, Failure> {
        let target = call.target;
        let signature = hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, target.secret.expose().as_bytes()),
            body,
        );
        let mut signature_hex = [0; 64];
        hex::encode_to_slice(signature, &mut signature_hex).expect("SHA-256 has 64 hex digits");
        if target.database().is_some() {
            return Box::pin(local::call(target, &signature_hex, body.clone())).await;
        }
        let client = self.clients.for_url(&target.url).map_err(|error| {
            Failure::new(
                FailureCode::Unreachable,
                Reach::NeverArrived,
                format!("cannot set up TLS: {error}"),
            )
        })?;

        let mut url = target.url.clone();
        for _ in 0..=REDIRECTS {
            let mut request = reqwest::Request::new(Method::POST, url);
            let headers = request.headers_mut();
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            headers.insert(
                SIGNATURE,
                HeaderValue::from_bytes(&signature_hex).expect("hex digits make a header value"),
            );
            if let Some(traceparent) = call
                .traceparent
                .and_then(|text| HeaderValue::from_str(text).ok())
            {
                headers.insert("traceparent", traceparent);
            }
            target.headers.add_to(headers);
            *request.body_mut() = Some(body.clone().into());

            let response = client
                .execute(request)
                .await
                .map_err(|error| Failure::of_transport(&error, &endpoint::shown(&target.url)))?;
            if !response.status().is_redirection() {
                return Ok(response);
            }
            url = redirect_target(&response)?;
        }
        Err(Failure::new(
            FailureCode::Redirected,
            Reach::MayHaveRun,
            format!(
                "the endpoint keeps redirecting, last to {}. Use the URL that the SDK is mounted at",
                endpoint::shown(&url)
            ),
        ))
    }
}

/// Only a 307 or 308 within the origin is followed: whoever gets a signed call can replay it.
fn redirect_target(response: &reqwest::Response) -> Result<Url, Failure> {
    let status = response.status().as_u16();
    let location = response
        .headers()
        .get(LOCATION)
        .and_then(|location| response.url().join(location.to_str().ok()?).ok());
    match location {
        Some(url) if matches!(status, 307 | 308) && url.origin() == response.url().origin() => {
            Ok(url)
        }
        other => {
            let target = other.as_ref().map_or("nowhere".into(), endpoint::shown);
            let advice = "If that is a login page, give the protection's bypass header with `--header-env`; otherwise use that URL";
            Err(Failure::new(
                FailureCode::Redirected,
                Reach::MayHaveRun,
                format!("the endpoint redirects ({status}) to {target}. {advice}"),
            ))
        }
    }
}

async fn read_capped(
    mut response: reqwest::Response,
    body: &mut Vec<u8>,
    call: &Call<'_>,
) -> Result<(), Failure> {
    let broken = |error| Failure::of_transport(&error, &endpoint::shown(&call.target.url));
    if setpiece_common::http::read_capped(&mut response, body, limits::REPLY_BYTES)
        .await
        .map_err(broken)?
    {
        return Ok(());
    }
    let message = format!(
        "the reply is over the limit of {} MiB. Make the recipe smaller, or return less from its factories",
        limits::REPLY_BYTES >> 20
    );
    Err(Failure::new(
        FailureCode::ReplyTooLarge,
        Reach::MayHaveRun,
        message,
    ))
}

/// The failure of a 200 whose body is not what the protocol asks for.
async fn unsound(exchange: &Exchange, call: &Call<'_>, request: &Sent<'_>) -> Failure {
    let answer = exchange.body.clone();
    let names_an_error = offload(answer.len(), move || {
        let answer = crate::json::lenient(&body::text(&answer)).unwrap_or_default();
        answer.get("error").is_some()
    });
    if Box::pin(names_an_error).await {
        return Box::pin(refusal(StatusCode::OK, &exchange.body, call, request)).await;
    }
    let message = match exchange.kind {
        CallKind::Up => {
            "the reply to `up` is not a JSON object. Check for a proxy or middleware that rewrites it"
        }
        _ => {
            "the reply to `down` does not say `ok: true`. See the app's log for a teardown that failed"
        }
    };
    Failure::new(FailureCode::InvalidReply, Reach::MayHaveRun, message)
}

/// The failure that an answer tells of, with whatever it quotes of our secrets masked.
async fn refusal(
    status: StatusCode,
    answer: &Bytes,
    call: &Call<'_>,
    request: &Sent<'_>,
) -> Failure {
    let mut redactor = endpoint::redactor([call.target]);
    let answer = answer.clone();
    let sent = request.body.clone();
    let auth = request.earlier_reply.and_then(Reply::auth);
    let auth = auth
        .map(|auth| format!(r#"{{"auth":{auth}}}"#))
        .unwrap_or_default();
    let explain = offload(answer.len() + sent.len() + auth.len(), move || {
        redactor.learn(&sent);
        redactor.learn(auth.as_bytes());
        Failure::of_reply(status, &answer, &redactor)
    });
    explain.await
}

/// The header holds a number of seconds or a date.
fn asked_pause(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    if let Ok(seconds) = text.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let time = httpdate::parse_http_date(text).ok()?;
    time.duration_since(SystemTime::now()).ok()
}

fn says_ok(answer: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Answer {
        ok: bool,
    }
    serde_json::from_str(&body::text(answer)).is_ok_and(|answer: Answer| answer.ok)
}
