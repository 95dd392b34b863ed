//! Why a call failed, what to do about it, and whether it can have left rows.

use http::StatusCode;
use serde_json::Value;

use crate::clock::{MINUTE, Millis, SECOND};
use crate::redact::Redactor;
use crate::{Error, Refusal, json};

#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    pub code: &'static str,
    pub message: String,
    pub reach: Reach,
}

/// How far a failed call got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// No connection was made, so it is safe to send again.
    NeverArrived,
    /// It was turned away before any factory ran.
    TurnedAway,
    MayHaveRun,
}

/// An endpoint's own words are cut to this many characters.
const QUOTED: usize = 600;

impl Failure {
    pub fn new(code: &'static str, reach: Reach, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            reach,
        }
    }

    /// Whether a failure with this code looks like a deployment that is asleep or starting.
    pub fn may_be_cold_start(code: &str) -> bool {
        matches!(
            code,
            "unreachable" | "gateway_error" | "connection_lost" | "timeout" | "rate_limited"
        )
    }

    /// For how long a deployment that fails like this is tried again with `discover`.
    pub fn patience(&self) -> Millis {
        match self.code {
            // Platforms that scale to zero keep a gateway listening, so this is more likely a wrong URL.
            "unreachable" => 10 * SECOND,
            code if Self::may_be_cold_start(code) => MINUTE,
            _ => 0,
        }
    }

    /// Whether the same `down` will always be refused.
    pub fn is_permanent(&self) -> bool {
        matches!(
            self.code,
            "invalid_refs_token"
                | "invalid_body"
                | "unresolved_token"
                | "bad_request"
                | "body_too_large"
        )
    }

    pub(super) fn of_transport(error: &reqwest::Error, url: &str) -> Self {
        let cause = setpiece_common::http::cause(error);
        if error.is_connect() {
            Self::new(
                "unreachable",
                Reach::NeverArrived,
                format!(
                    "cannot connect to {url}: {cause}. Check the URL, and that the app is running"
                ),
            )
        } else {
            Self::new(
                "connection_lost",
                Reach::MayHaveRun,
                format!(
                    "the connection to {url} broke before a whole reply came: {cause}. See the app's log for a crash or restart"
                ),
            )
        }
    }

    pub fn timeout(after: Millis) -> Self {
        Self::new(
            "timeout",
            Reach::MayHaveRun,
            format!(
                "the endpoint did not answer within {} s. See the app's log for a slow factory",
                after / SECOND
            ),
        )
    }

    pub(super) fn of_reply(status: StatusCode, body: &[u8], redactor: &Redactor) -> Self {
        use Reach::{MayHaveRun, TurnedAway};
        let body = json::lenient(&String::from_utf8_lossy(body)).unwrap_or_default();
        let sdk_code = body.get("code").and_then(Value::as_str);
        let (code, reach, advice) = match (status.as_u16(), sdk_code) {
            (_, Some("INVALID_SIGNATURE")) => (
                "invalid_signature",
                TurnedAway,
                "The shared secret is wrong: it must equal the endpoint's AUTONOMA_SHARED_SECRET. A new app or a `--url` takes it from SETPIECE_SDK_SECRET; a stored app's deployments share one, which `setpiece app rotate-secret` changes",
            ),
            (_, Some("PRODUCTION_BLOCKED")) => (
                "production_blocked",
                TurnedAway,
                "The SDK is off because NODE_ENV is `production`, as it is in most preview builds. Set `allowProduction` in the handler's options there",
            ),
            (_, Some("SAME_SECRETS")) => (
                "same_secrets",
                TurnedAway,
                "Give the endpoint a signing secret that differs from its shared secret",
            ),
            (_, Some("INVALID_REFS_TOKEN")) => (
                "invalid_refs_token",
                TurnedAway,
                "The endpoint's private signing secret has changed since `up`. Restore it and retry, or remove the rows by hand",
            ),
            (_, Some("INVALID_BODY")) => (
                "invalid_body",
                MayHaveRun,
                "The SDK refused the request. Correct the recipe; `setpiece discover` lists the models",
            ),
            (_, Some("UNRESOLVED_TOKEN")) => (
                "unresolved_token",
                MayHaveRun,
                "The SDK met a token that it does not know. Define it under the recipe's `variables`",
            ),
            (502..=504 | 520..=530, _) => (
                "gateway_error",
                MayHaveRun,
                "A gateway in front of the app gave up, perhaps during a cold start. Check that the deployment is healthy",
            ),
            (500.., Some(_)) | (200..300, _) => (
                "endpoint_error",
                MayHaveRun,
                "A factory threw or refused its input. See the app's log, then correct the recipe or the factory",
            ),
            (401 | 403 | 407, _) => (
                "deployment_protected",
                TurnedAway,
                "Something in front of the SDK wants a login, such as deployment protection. Check the URL's path, or give the bypass header with `--header-env`",
            ),
            (404 | 405, _) => (
                "endpoint_not_found",
                TurnedAway,
                "No SDK endpoint takes a POST there. Check the URL's path, which is often /api/autonoma",
            ),
            (413, _) => (
                "body_too_large",
                TurnedAway,
                "The request is over the framework's body limit. Raise that limit on the SDK's route",
            ),
            (429, _) => (
                "rate_limited",
                TurnedAway,
                "Something in front of the SDK limits the rate. Lower the deployment's `--max-concurrent`",
            ),
            (400, _) => (
                "bad_request",
                MayHaveRun,
                "The request was refused. See the app's log",
            ),
            _ => (
                "endpoint_error",
                MayHaveRun,
                "This is not an answer of the SDK. See the log of the app, or of the proxy in front of it",
            ),
        };
        let said = ["error", "message", "detail"]
            .iter()
            .find_map(|key| body.get(key)?.as_str());
        let said = [sdk_code, said]
            .into_iter()
            .flatten()
            .map(|text| format!(": {}", one_line(&redactor.text(text))));
        Self::new(
            code,
            reach,
            format!(
                "the endpoint answered {}{}. {advice}",
                status.as_u16(),
                said.collect::<String>().trim_end_matches('.')
            ),
        )
    }
}

/// Without control characters, which a terminal or a CI log would act on.
fn one_line(text: &str) -> String {
    let words = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty());
    words
        .flat_map(|word| [" ", word])
        .skip(1)
        .flat_map(str::chars)
        .take(QUOTED)
        .collect()
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Refusal::Endpoint.because(failure.code, failure.message)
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
