//! The client for a customer's SDK endpoint: signed calls, one attempt each. It knows no database.

mod failure;
mod reply;
mod schema;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderValue, LOCATION};
use http::{Method, StatusCode};
use ring::hmac;
use serde::{Deserialize, Serialize};
use url::Url;

pub use failure::{Failure, Reach};
pub use reply::Reply;
pub use schema::{Model, Schema};

use crate::clock::{self, Millis};
use crate::endpoint::{self, SIGNATURE, Target};
use crate::recipe::{Recipe, Values};
use crate::redact::Redactor;
use crate::{InstanceId, limits};

pub const DISCOVER_REQUEST: &str = r#"{"action":"discover"}"#;
const REDIRECTS: usize = 3;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    sqlx::Type,
    sea_orm::EnumIter,
    sea_orm::DeriveActiveEnum,
)]
#[sea_orm(rs_type = "i16", db_type = "SmallInteger")]
#[repr(i16)]
pub enum CallKind {
    Discover = 0,
    Up = 1,
    Down = 2,
    DownWithoutRefs = 3,
}

/// One call, as it is handed to the recorder.
#[derive(Clone)]
pub struct Exchange {
    pub kind: CallKind,
    pub duration: Duration,
    pub status: Option<StatusCode>,
    /// As much as arrived.
    pub body: Bytes,
    pub failure: Option<Failure>,
    /// Whether `down` needs this body.
    pub is_reply: bool,
}

/// Cannot fail, so that recording a call never changes its result.
pub trait Recorder {
    fn record(&mut self, exchange: &Exchange);
}

pub struct Call<'a> {
    pub target: &'a Target,
    pub timeout: Millis,
    pub traceparent: Option<&'a str>,
}

/// A request, and what else its reply might quote.
struct Sent<'a> {
    body: Bytes,
    earlier_reply: Option<&'a Reply>,
}

/// `Ok` holds whatever can be sent back in a `down`, even from a call that failed.
pub type UpResult = Result<(Arc<Reply>, Option<Failure>), Failure>;

#[derive(Default)]
pub struct Client {
    clients: setpiece_common::http::Clients,
}

pub fn up_request(recipe: &Recipe, values: &Values, id: InstanceId) -> String {
    let mut body = String::from(r#"{"action":"up","create":"#);
    recipe.fill(values, &mut body);
    end_request(body, id)
}

fn end_request(mut body: String, id: InstanceId) -> String {
    body.extend([
        r#","testRunId":""#,
        id.public().hyphenated().encode_lower(&mut [0; 36]),
        r#""}"#,
    ]);
    body
}

impl Client {
    pub async fn discover(
        &self,
        call: Call<'_>,
        recorder: &mut impl Recorder,
    ) -> Result<Schema, Failure> {
        let mut exchange = self
            .exchange(
                CallKind::Discover,
                &call,
                &Sent {
                    body: DISCOVER_REQUEST.into(),
                    earlier_reply: None,
                },
            )
            .await;
        let schema = exchange
            .failure
            .take()
            .map_or_else(|| Schema::parse(&exchange.body), Err);
        exchange.failure = schema.as_ref().err().cloned();
        recorder.record(&exchange);
        schema
    }

    pub async fn up(
        &self,
        call: Call<'_>,
        request: String,
        recorder: &mut impl Recorder,
    ) -> UpResult {
        let request = Sent {
            body: request.into(),
            earlier_reply: None,
        };
        let mut exchange = self.exchange(CallKind::Up, &call, &request).await;
        let reply = Reply::parse(&exchange.body);
        if exchange.failure.is_none() && !reply.is_sound {
            exchange.failure = Some(unsound(&exchange, &call, &request));
        }
        exchange.is_reply = exchange.failure.is_none() || reply.has_token();
        recorder.record(&exchange);
        match exchange.failure {
            Some(failure) if !exchange.is_reply => Err(failure),
            failure => Ok((Arc::new(reply), failure)),
        }
    }

    pub async fn down(
        &self,
        call: Call<'_>,
        id: InstanceId,
        reply: &Reply,
        with_refs: bool,
        recorder: &mut impl Recorder,
    ) -> Result<(), Failure> {
        #[derive(Deserialize)]
        struct Answer {
            ok: bool,
        }
        let kind = if with_refs {
            CallKind::Down
        } else {
            CallKind::DownWithoutRefs
        };
        let request = Sent {
            body: reply.down_request(id, with_refs).into(),
            earlier_reply: Some(reply),
        };
        let mut exchange = self.exchange(kind, &call, &request).await;
        // Anything less than `ok: true` may be a proxy's page, with the rows still there.
        let is_ok = || {
            serde_json::from_str(&encoding_rs::UTF_8.decode_with_bom_removal(&exchange.body).0)
                .is_ok_and(|answer: Answer| answer.ok)
        };
        if exchange.failure.is_none() && !is_ok() {
            exchange.failure = Some(unsound(&exchange, &call, &request));
        }
        recorder.record(&exchange);
        exchange.failure.map_or(Ok(()), Err)
    }

    async fn exchange(&self, kind: CallKind, call: &Call<'_>, request: &Sent<'_>) -> Exchange {
        let started = Instant::now();
        let (mut status, mut body) = (None, Vec::new());
        let sending = Box::pin(async {
            let response = self.send(call, &request.body).await?;
            status = Some(response.status());
            read_capped(response, &mut body, call).await
        });
        let sent = tokio::time::timeout(clock::duration(call.timeout), sending)
            .await
            .unwrap_or_else(|_| Err(Failure::timeout(call.timeout)));
        let refusal = || {
            status
                .filter(|status| !status.is_success())
                .map(|status| Failure::of_reply(status, &body, &redactor(call, request)))
        };
        Exchange {
            kind,
            duration: started.elapsed(),
            status,
            failure: sent.err().or_else(refusal),
            body: body.into(),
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
        let client = self.clients.for_url(&target.url).map_err(|error| {
            Failure::new(
                "unreachable",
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
            "redirected",
            Reach::TurnedAway,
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
                "redirected",
                Reach::TurnedAway,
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
    Err(Failure::new("reply_too_large", Reach::MayHaveRun, message))
}

/// The failure of a 200 whose body is not what the protocol asks for.
fn unsound(exchange: &Exchange, call: &Call<'_>, request: &Sent<'_>) -> Failure {
    let body = crate::json::lenient(&String::from_utf8_lossy(&exchange.body)).unwrap_or_default();
    if body.get("error").is_some() {
        return Failure::of_reply(StatusCode::OK, &exchange.body, &redactor(call, request));
    }
    let message = match exchange.kind {
        CallKind::Up => {
            "the reply to `up` is not a JSON object. Check for a proxy or middleware that rewrites it"
        }
        _ => {
            "the reply to `down` does not say `ok: true`. See the app's log for a teardown that failed"
        }
    };
    Failure::new("invalid_reply", Reach::MayHaveRun, message)
}

fn redactor(call: &Call<'_>, request: &Sent<'_>) -> Redactor {
    let mut redactor = endpoint::redactor([call.target]);
    redactor.learn(&request.body);
    if let Some(auth) = request.earlier_reply.and_then(Reply::auth) {
        redactor.learn(format!(r#"{{"auth":{auth}}}"#).as_bytes());
    }
    redactor
}
