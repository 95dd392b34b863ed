//! Why a call failed, what to do about it, and whether it can have left rows.

use std::time::Duration;

use http::StatusCode;
use serde_json::Value;

use crate::error::{Error, Refusal};
use crate::json;
use crate::redact::Redactor;

/// Why one call to an endpoint failed.
#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    /// What kind of failure it was.
    pub code: FailureCode,
    /// The cause and the cure, for people, with secrets masked.
    pub message: String,
    /// How far the call got.
    pub reach: Reach,
    /// How long the answer's `Retry-After` header asks us to wait, if it has one.
    pub retry_after: Option<Duration>,
}

/// The kinds of failure. The API shows their names in snake case, and the manual explains each.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub enum FailureCode {
    /// No connection could be made.
    Unreachable,
    /// The connection broke before a whole answer came.
    ConnectionLost,
    /// The answer did not come in time.
    Timeout,
    /// A gateway in front of the app answered in its place.
    GatewayError,
    /// Something in front of the SDK limits the rate.
    RateLimited,
    /// The endpoint redirects somewhere that a signed call may not go.
    Redirected,
    /// Something in front of the SDK wants a login.
    DeploymentProtected,
    /// Nothing takes a POST at that URL.
    EndpointNotFound,
    /// The request is over the endpoint's body limit.
    BodyTooLarge,
    /// Something other than the SDK answered 400.
    BadRequest,
    /// The shared secret is wrong.
    InvalidSignature,
    /// The SDK is switched off in production.
    ProductionBlocked,
    /// The endpoint's two secrets are the same.
    SameSecrets,
    /// The SDK no longer accepts its own teardown token.
    InvalidRefsToken,
    /// The SDK refused the request's content.
    InvalidBody,
    /// The SDK met a `{{token}}` that it does not know.
    UnresolvedToken,
    /// The built-in endpoint may not write to its database.
    DatabaseNotAllowed,
    /// The built-in endpoint could not do what was asked, and says why.
    DatabaseError,
    /// The built-in endpoint waits for another instance, which needs one of this one's rows.
    TeardownWaiting,
    /// The built-in endpoint must keep a row that refers to one of this instance's.
    RowKept,
    /// A factory failed, or something else answered with an error.
    EndpointError,
    /// The answer is not what the protocol asks for.
    InvalidReply,
    /// The answer is over Setpiece's limit.
    ReplyTooLarge,
    /// The endpoint speaks another version of the protocol.
    UnsupportedProtocol,
    /// The recipe names a model that the endpoint has no factory for.
    UnknownModel,
    /// A record lacks a field that the endpoint requires.
    MissingField,
    /// The recipe's last ups failed alike and may have left rows, so this one was not sent.
    BreakerOpen,
    /// The deployment's database was wiped, so no `down` was sent.
    Forgotten,
    /// The teardown was asked for before `up` was sent.
    Cancelled,
    /// The worker died while `up` was in flight.
    WorkerLost,
    /// No worker was alive to send `up`.
    NoWorker,
    /// The `up` waited too long for its turn.
    StartTimeout,
    /// Setpiece cannot read the recipe, the reply or the deployment that it has stored.
    Unreadable,
    /// A newer release stored a code that this one does not know.
    Unknown,
}

impl FailureCode {
    /// The name that is stored and shown, such as `gateway_error`.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether it looks like a deployment that is asleep or starting.
    pub fn may_be_cold_start(self) -> bool {
        matches!(
            self,
            Self::Unreachable
                | Self::GatewayError
                | Self::ConnectionLost
                | Self::Timeout
                | Self::RateLimited
        )
    }
}

/// How far a failed call got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// No connection was made, so it is safe to send again.
    NeverArrived,
    /// It was turned away before any factory ran. Only the SDK's own refusal, a 413 and a 429 show
    /// that, since a proxy's error page can have any status.
    TurnedAway,
    /// It may have reached the factories, so it may have made rows.
    MayHaveRun,
}

/// An endpoint's own words are cut to this many characters.
const QUOTED: usize = 600;

impl Failure {
    /// A failure with a message that holds no secret.
    pub fn new(code: FailureCode, reach: Reach, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            reach,
            retry_after: None,
        }
    }

    /// For how long a deployment that fails like this is tried again with `discover`.
    pub fn patience(&self) -> Duration {
        if self.code == FailureCode::Unreachable {
            // Platforms that scale to zero keep a gateway listening, so this is more likely a wrong URL.
            Duration::from_secs(10)
        } else if self.code.may_be_cold_start() {
            Duration::from_mins(1)
        } else {
            Duration::ZERO
        }
    }

    /// Whether the same `up` would probably fail again, and leave rows again.
    pub fn counts_for_breaker(&self) -> bool {
        self.reach == Reach::MayHaveRun && !self.code.may_be_cold_start()
    }

    /// Whether the same `down` will always be refused.
    pub fn is_permanent(&self) -> bool {
        matches!(
            self.code,
            FailureCode::InvalidRefsToken
                | FailureCode::InvalidBody
                | FailureCode::UnresolvedToken
                | FailureCode::BodyTooLarge
                | FailureCode::RowKept
        )
    }

    pub(super) fn of_transport(error: &reqwest::Error, url: &str) -> Self {
        let cause = setpiece_common::http::cause(error);
        if error.is_connect() {
            Self::new(
                FailureCode::Unreachable,
                Reach::NeverArrived,
                format!(
                    "cannot connect to {url}: {cause}. Check the URL, and that the app is running"
                ),
            )
        } else {
            Self::new(
                FailureCode::ConnectionLost,
                Reach::MayHaveRun,
                format!(
                    "the connection to {url} broke before a whole reply came: {cause}. See the app's log for a crash or restart"
                ),
            )
        }
    }

    /// The failure of a call that got no answer within this time.
    pub fn timeout(after: Duration) -> Self {
        Self::new(
            FailureCode::Timeout,
            Reach::MayHaveRun,
            format!(
                "the endpoint did not answer within {} s. See the app's log for a slow factory",
                after.as_secs()
            ),
        )
    }

    pub(super) fn of_reply(status: StatusCode, body: &[u8], redactor: &Redactor) -> Self {
        use Reach::{MayHaveRun, TurnedAway};
        let body = json::lenient(&setpiece_common::body::text(body)).unwrap_or_default();
        let sdk_code = body.get("code").and_then(Value::as_str);
        let (code, reach, advice) = match (status.as_u16(), sdk_code) {
            (_, Some("INVALID_SIGNATURE")) => (
                FailureCode::InvalidSignature,
                TurnedAway,
                "The shared secret is wrong: it must equal the endpoint's AUTONOMA_SHARED_SECRET. A new app or a `--url` takes it from SETPIECE_SDK_SECRET; a stored app's deployments share one, which `setpiece app rotate-secret` changes",
            ),
            (_, Some("PRODUCTION_BLOCKED")) => (
                FailureCode::ProductionBlocked,
                TurnedAway,
                "The SDK is switched off there, as it is by default in Python and in production builds. Set `allow_production=True` (Python) or `allowProduction: true` (Node) in the handler's options",
            ),
            (_, Some("SAME_SECRETS")) => (
                FailureCode::SameSecrets,
                TurnedAway,
                "Give the endpoint a signing secret that differs from its shared secret",
            ),
            (_, Some("INVALID_REFS_TOKEN")) => (
                FailureCode::InvalidRefsToken,
                TurnedAway,
                "The endpoint's private signing secret has changed since `up`. Restore it and retry, or remove the rows by hand",
            ),
            (_, Some("INVALID_BODY")) => (
                FailureCode::InvalidBody,
                MayHaveRun,
                "The SDK refused the request. Correct the recipe; `setpiece discover` lists the models",
            ),
            (_, Some("UNRESOLVED_TOKEN")) => (
                FailureCode::UnresolvedToken,
                MayHaveRun,
                "The SDK met a token that it does not know. Define it under the recipe's `variables`",
            ),
            (_, Some("DATABASE_NOT_ALLOWED")) => (FailureCode::DatabaseNotAllowed, TurnedAway, ""),
            (_, Some("TEARDOWN_WAITING")) => (FailureCode::TeardownWaiting, TurnedAway, ""),
            (_, Some("ROW_KEPT")) => (FailureCode::RowKept, TurnedAway, ""),
            (_, Some("DATABASE_ERROR" | "INVALID_SETTINGS" | "ALREADY_TORN_DOWN")) => {
                (FailureCode::DatabaseError, MayHaveRun, "")
            }
            (502..=504 | 520..=530, _) => (
                FailureCode::GatewayError,
                MayHaveRun,
                "A gateway in front of the app gave up, perhaps during a cold start. Check that the deployment is healthy",
            ),
            (500.., Some(_)) | (200..300, _) => (
                FailureCode::EndpointError,
                MayHaveRun,
                "A factory threw or refused its input. See the app's log, then correct the recipe or the factory",
            ),
            (401 | 403 | 407, _) => (
                FailureCode::DeploymentProtected,
                MayHaveRun,
                "Something in front of the SDK wants a login, such as deployment protection. Check the URL's path, or give the bypass header with `--header-env`",
            ),
            (404 | 405, _) => (
                FailureCode::EndpointNotFound,
                MayHaveRun,
                "No SDK endpoint takes a POST there. Check the URL's path, which is often /api/autonoma",
            ),
            (413, _) => (
                FailureCode::BodyTooLarge,
                TurnedAway,
                "The request is over the framework's body limit. Raise that limit on the SDK's route",
            ),
            (429, _) => (
                FailureCode::RateLimited,
                TurnedAway,
                "Something in front of the SDK limits the rate. Lower the deployment's `--max-concurrent`",
            ),
            (400, _) => (
                FailureCode::BadRequest,
                MayHaveRun,
                "The request was refused. See the app's log",
            ),
            _ => (
                FailureCode::EndpointError,
                MayHaveRun,
                "This is not an answer of the SDK. See the log of the app, or of the proxy in front of it",
            ),
        };
        let said = ["error", "message", "detail"]
            .iter()
            .find_map(|key| body.get(key)?.as_str());
        let mut quoted = String::new();
        for text in [sdk_code, said].into_iter().flatten() {
            quoted.push_str(": ");
            quoted.push_str(&one_line(&redactor.text(text)));
        }
        let status = status.as_u16();
        let quoted = quoted.trim_end_matches('.');
        // The built-in endpoint's errors have their cure in them, and so get no advice.
        let message = format!("the endpoint answered {status}{quoted}. {advice}");
        Self::new(code, reach, message.trim_end_matches(['.', ' ']))
    }
}

/// Without control characters, which a terminal or a CI log would act on.
fn one_line(text: &str) -> String {
    let words: Vec<_> = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .take(QUOTED)
        .collect();
    words.join(" ").chars().take(QUOTED).collect()
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Refusal::Endpoint.because(failure.code.as_str(), failure.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failure_in_the_protocol_has_its_own_cause_and_advice() {
        let table = [
            (
                401,
                r#"{"error":"Invalid signature","code":"INVALID_SIGNATURE"}"#,
            ),
            (404, r#"{"error":"Blocked","code":"PRODUCTION_BLOCKED"}"#),
            (400, r#"{"error":"no factory","code":"INVALID_BODY"}"#),
            (
                400,
                r#"{"error":"Unresolved token","code":"UNRESOLVED_TOKEN"}"#,
            ),
            (
                500,
                r#"{"error":"boom\n\u001b[2J\ud800","code":"INTERNAL_ERROR"}"#,
            ),
            (403, r#"{"error":"bad token","code":"INVALID_REFS_TOKEN"}"#),
            (401, "<html>Log in</html>"),
            (404, r#"{"detail":"Not Found"}"#),
            (413, ""),
            (503, "<html></html>"),
        ];
        let lines = table.map(|(status, body)| {
            let failure = Failure::of_reply(
                status.try_into().unwrap(),
                body.as_bytes(),
                &Redactor::default(),
            );
            format!(
                "{} {:?} permanent={}\n  {}",
                failure.code,
                failure.reach,
                failure.is_permanent(),
                failure.message
            )
        });
        insta::assert_snapshot!(lines.join("\n"));
    }
}
