//! Reading what HTML forms send, and where they come from. A field that was left blank counts as absent.

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri};
use axum::response::Redirect;
use serde::de::DeserializeOwned;
use setpiece_core::Error;

use crate::extract::{RawBody, read_body};
use crate::problem::{Problem, Result};

pub struct Form<T>(pub T);

/// A form that anyone may send with no token, and that therefore has to be small.
pub struct AnonymousForm<T>(pub T);

/// A form that is sent in the query.
pub struct Filled<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Form<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let RawBody(body) = RawBody::from_request(request, state).await?;
        Ok(Self(fields_of(&body)?))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for AnonymousForm<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let body = read_body(request, 16 << 10, "16 KiB").await?;
        Ok(Self(fields_of(&body)?))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Filled<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = parts.uri.query().unwrap_or_default();
        Ok(Self(fields_of(query.as_bytes())?))
    }
}

fn fields_of<T: DeserializeOwned>(encoded: &[u8]) -> Result<T> {
    let mut filled = url::form_urlencoded::Serializer::new(String::new());
    for (name, value) in url::form_urlencoded::parse(encoded) {
        // PostgreSQL cannot compare text that holds a NUL.
        if value.contains('\0') {
            return Err(Error::invalid("the form holds a NUL character").into());
        }
        if !value.is_empty() {
            filled.append_pair(&name, &value);
        }
    }
    let unreadable = |error| Error::invalid(format!("the form cannot be read: {error}"));
    Ok(serde_urlencoded::from_str(&filled.finish()).map_err(unreadable)?)
}

pub fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Whether the browser reaches the server through a TLS proxy.
pub fn is_https(headers: &HeaderMap) -> bool {
    let schemes = header_text(headers, "x-forwarded-proto").unwrap_or_default();
    let first_scheme = schemes.split(',').next().unwrap_or_default();
    let origin = header_text(headers, "origin").unwrap_or_default();
    first_scheme.trim().eq_ignore_ascii_case("https") || origin.starts_with("https:")
}

/// A link must not be able to send someone on to another site.
pub fn is_own_page(path: &str) -> bool {
    (path.starts_with("/ui/") || path.starts_with("/ui?"))
        && path.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Leads back to the page that the form was on, with its filters and its place in a list.
pub fn back(headers: &HeaderMap, otherwise: &str) -> Redirect {
    let referrer = header_text(headers, "referer").and_then(|text| text.parse::<Uri>().ok());
    match referrer.as_ref().and_then(Uri::path_and_query) {
        Some(page) if is_own_page(page.as_str()) => Redirect::to(page.as_str()),
        _ => Redirect::to(otherwise),
    }
}
