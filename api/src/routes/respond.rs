//! The answers that are more than a plain JSON document.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use setpiece_queue::use_cases::Awaited;
use setpiece_queue::use_cases::view::Instance;

use crate::problem::Result;

/// 200 if the work has ended, and 202 if it goes on.
pub fn awaited(awaited: Awaited) -> Result<Response> {
    match awaited {
        Awaited::Ended(instance) => with_credentials(StatusCode::OK, &instance),
        Awaited::Pending(instance) => with_credentials(StatusCode::ACCEPTED, &instance),
    }
}

/// An answer that no cache may keep.
pub fn with_credentials(status: StatusCode, instance: &Instance) -> Result<Response> {
    let refs_bytes = instance.refs.as_ref().map_or(0, |refs| refs.get().len());
    let mut body = Vec::with_capacity(2_048 + 2 * refs_bytes);
    serde_json::to_writer(&mut body, instance).map_err(setpiece_core::Error::from)?;
    let headers = [
        (
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/json"),
        ),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ];
    Ok((status, headers, body).into_response())
}

/// One page of a list, with a link to the next one if there may be more.
pub fn page(uri: &Uri, items: &[impl Serialize], next: Option<impl Serialize>) -> Response {
    let Some(query) = next.and_then(|filter| serde_urlencoded::to_string(filter).ok()) else {
        return Json(items).into_response();
    };
    let link = format!("<{}?{query}>; rel=\"next\"", uri.path());
    ([(header::LINK, link)], Json(items)).into_response()
}
