//! Reading what HTML forms send.

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use setpiece_core::Error;

use crate::extract::{Query, RawBody, read_body};
use crate::problem::{Problem, Result};

pub struct Form<T>(pub T);

/// A form that anyone may send with no token, and that therefore has to be small.
pub struct AnonymousForm<T>(pub T);

/// A query in which a field that was left blank counts as absent.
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

fn fields_of<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let unreadable = |error| Error::invalid(format!("the form cannot be read: {error}"));
    Ok(serde_urlencoded::from_bytes(body).map_err(unreadable)?)
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Filled<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Query(fields) =
            Query::<Vec<(String, String)>>::from_request_parts(parts, state).await?;
        let filled = fields.iter().filter(|(_, value)| !value.is_empty());
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(filled)
            .finish();
        Ok(Self(serde_urlencoded::from_str(&query).map_err(
            |error| Error::invalid(format!("in the query, {error}")),
        )?))
    }
}
