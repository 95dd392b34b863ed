//! One actor's requests to one base URL.

use std::sync::{Mutex, MutexGuard, PoisonError};

use reqwest::{Method, header};
use url::Url;

use super::actor::{Actor, login_headers};
use super::cookies::CookieJar;
use super::error::{RequestError, SendError};
use super::request::Request;
use super::response::Response;

/// Adds an actor's login to requests, and keeps the cookies that answers set. It follows no redirect.
pub struct Session {
    base: Url,
    headers: Vec<(String, String)>,
    cookies: Mutex<CookieJar>,
}

impl Session {
    pub fn new(base: Url, actor: &Actor) -> Self {
        Self {
            base,
            headers: actor.headers.clone(),
            cookies: Mutex::new(CookieJar(actor.cookies.clone())),
        }
    }

    fn cookies(&self) -> MutexGuard<'_, CookieJar> {
        self.cookies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A request for `path`, which goes after the base URL's own path.
    pub fn request(&self, method: Method, path: &str) -> Result<Request, RequestError> {
        // The URL parser would resolve these, and the request would reach something else.
        if has_dot_segment(path) {
            return Err(RequestError::DotSegment { path: path.into() });
        }
        let base = self.base.as_str().trim_end_matches('/');
        let rest = path.strip_prefix('/').unwrap_or(path);
        let url = Url::parse(&format!("{base}/{rest}")).map_err(|source| RequestError::Path {
            path: path.into(),
            source,
        })?;
        self.request_at(method, url)
    }

    /// A request for a link that the app itself gave, as in a `Location` header.
    pub fn follow(&self, method: Method, link: &str) -> Result<Request, RequestError> {
        let url = self.base.join(link).map_err(|source| RequestError::Link {
            link: link.into(),
            source,
        })?;
        self.request_at(method, url)
    }

    fn request_at(&self, method: Method, url: Url) -> Result<Request, RequestError> {
        if url.origin() != self.base.origin() {
            let origin = url.origin().ascii_serialization();
            return Err(RequestError::OtherOrigin { origin });
        }
        let mut request = Request {
            method,
            ..Request::get(url)
        };
        for (name, value) in login_headers(&self.headers, &self.cookies().0) {
            request.set_header(&name, &value)?;
        }
        for value in request.headers.values_mut() {
            value.set_sensitive(true);
        }
        Ok(request)
    }

    pub async fn send(&self, request: &Request) -> Result<Response, SendError> {
        let response = request.send().await?;
        for value in response.headers.get_all(header::SET_COOKIE) {
            if let Ok(set_cookie) = value.to_str() {
                self.cookies().apply(set_cookie);
            }
        }
        Ok(response)
    }
}

fn has_dot_segment(path: &str) -> bool {
    let before_query = path.split('?').next().unwrap_or_default();
    before_query.split(['/', '\\']).any(|segment| {
        let decoded = segment.to_ascii_lowercase().replace("%2e", ".");
        decoded == "." || decoded == ".."
    })
}
