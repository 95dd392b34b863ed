//! Endpoints that run inside this process, and are called with no network.

use std::pin::Pin;
use std::sync::OnceLock;

use bytes::Bytes;

use super::failure::{Failure, FailureCode, Reach};
use crate::endpoint::{self, Target};

/// The answer to a call, or why no connection to the database could be made.
pub type LocalAnswer<'a> =
    Pin<Box<dyn Future<Output = Result<http::Response<Bytes>, String>> + Send + 'a>>;

/// Answers the calls to each target that [names a database](Target::database).
pub trait LocalEndpoints: Send + Sync {
    /// Answers one signed call.
    fn call<'a>(&'a self, target: &'a Target, request: http::Request<Bytes>) -> LocalAnswer<'a>;
}

/// Only an embedded command sets this, so a server never connects to an app's database.
static ENDPOINTS: OnceLock<&'static dyn LocalEndpoints> = OnceLock::new();

/// Has these answer the calls of every client in this process.
pub fn serve_locally(endpoints: &'static dyn LocalEndpoints) {
    ENDPOINTS.get_or_init(|| endpoints);
}

pub(super) async fn call(
    target: &Target,
    signature: &[u8],
    body: Bytes,
) -> Result<reqwest::Response, Failure> {
    let unreachable =
        |message| Failure::new(FailureCode::Unreachable, Reach::NeverArrived, message);
    let Some(endpoints) = ENDPOINTS.get() else {
        return Err(unreachable(format!(
            "a server does not connect to {}. Run `setpiece down` or `setpiece sweep` with no SETPIECE_URL",
            endpoint::shown(&target.url)
        )));
    };
    let request = http::Request::post("/")
        .header(endpoint::SIGNATURE, signature)
        .body(body);
    let request = request.expect("hex digits make a header value");
    let response = endpoints.call(target, request).await.map_err(unreachable)?;
    Ok(response.into())
}
