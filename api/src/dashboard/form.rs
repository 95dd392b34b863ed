//! Reading what HTML forms send.

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use setpiece_core::Error;

use crate::extract::{Query, RawBody};
use crate::problem::{Problem, Result};

pub struct Form<T>(pub T);

/// A query in which a field that was left blank counts as absent.
pub struct Filled<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Form<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let RawBody(body) = RawBody::from_request(request, state).await?;
        let fields = serde_urlencoded::from_bytes(&body);
        Ok(Self(fields.map_err(|error| {
            Error::invalid(format!("the form cannot be read: {error}"))
        })?))
    }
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
