//! Turns a request's bearer token into a session.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use setpiece_queue::use_cases::{Admin, Session};

use crate::problem::{Problem, Result};
use crate::state::Api;

/// Lets a request through with any valid token. A read token gets through only to look.
pub struct AnyToken(pub Session);

/// Lets a request through only with an admin's token.
pub struct AdminToken(pub Admin);

pub fn bearer(parts: &Parts) -> Option<&str> {
    let (scheme, token) = parts
        .headers
        .get(AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        Some(token)
    } else {
        None
    }
}

impl FromRequestParts<Arc<Api>> for AnyToken {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self> {
        let session = Session::open(&api.service, bearer(parts)).await?;
        if !parts.method.is_safe() {
            session.refuse_read_only()?;
        }
        Ok(Self(session))
    }
}

impl FromRequestParts<Arc<Api>> for AdminToken {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self> {
        let AnyToken(session) = AnyToken::from_request_parts(parts, api).await?;
        Ok(Self(session.admin()?))
    }
}
