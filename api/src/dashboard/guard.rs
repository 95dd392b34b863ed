//! What keeps other sites from acting through the dashboard, framing it or running code in it.

use std::sync::LazyLock;

use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};

use super::page::{self, SCRIPT, STYLE};
use crate::problem::Problem;

static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [style, script] =
        [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes())));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; img-src data:; \
         connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    )
});

pub async fn protect(request: Request, next: Next) -> Response {
    let response = if request.method().is_safe() || is_same_origin(request.headers()) {
        next.run(request).await
    } else {
        Problem::new(
            StatusCode::FORBIDDEN,
            "cross_site",
            "this form was sent from another site, so nothing was done",
        )
        .into_response()
    };
    let mut response = page::frame(response, None).await;
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY.as_str()),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // With `no-referrer`, browsers would send our own forms with `Origin: null`.
        (header::REFERRER_POLICY, "same-origin"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// `SameSite` is not enough: another port of this host, such as the app under test, gets the cookie too.
fn is_same_origin(headers: &HeaderMap) -> bool {
    let text = |name| {
        headers
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    };
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        // Over plain HTTP, browsers send `Sec-Fetch-Site` only to the loopback address.
        (None, Some(origin)) => origin
            .split_once("://")
            .zip(text("host"))
            .is_some_and(|((_, authority), host)| authority.eq_ignore_ascii_case(host)),
        // A browser always sends one of the two with a POST.
        (None, None) => true,
    }
}
