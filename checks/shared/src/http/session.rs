//! One actor's requests to one base URL.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use reqwest::{Method, StatusCode, header};
use setpiece_common::redact::Redactor;
use url::Url;

use super::actor::Actor;
use super::cookies::{CookieJar, cookie_pairs};
use super::error::{RequestError, SendError};
use super::request::{BodySource, Request};
use super::response::Response;

/// Adds an actor's login to requests, and keeps the cookies that answers set.
pub struct Session {
    base: Url,
    headers: Vec<(String, String)>,
    cookies: Mutex<CookieJar>,
}

impl Session {
    pub fn new(base: Url, actor: &Actor) -> Self {
        let mut headers = Vec::new();
        let mut cookies = Vec::new();
        for (name, value) in &actor.headers {
            if name.eq_ignore_ascii_case("cookie") {
                cookies.extend(cookie_pairs(value));
            } else {
                headers.push((name.clone(), value.clone()));
            }
        }
        cookies.extend(actor.cookies.iter().cloned());
        Self {
            cookies: Mutex::new(CookieJar::new(base.clone(), cookies)),
            base,
            headers,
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

    /// A request for a link that the app itself gave. A relative one starts from `found_at`, the
    /// address of the answer that had it, or else from the base URL.
    pub fn follow(
        &self,
        method: Method,
        link: &str,
        found_at: Option<&Url>,
    ) -> Result<Request, RequestError> {
        let start = found_at.unwrap_or(&self.base);
        let url = start.join(link).map_err(|source| RequestError::Link {
            link: link.into(),
            source,
        })?;
        self.request_at(method, url)
    }

    /// The request that a browser would make next, if the response is a redirect.
    pub fn redirected(
        &self,
        request: &Request,
        response: &Response,
    ) -> Result<Option<Request>, RequestError> {
        let becomes_get = match response.status {
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => request.method == Method::POST,
            StatusCode::SEE_OTHER => request.method != Method::HEAD,
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => false,
            _ => return Ok(None),
        };
        let Some(location) = response.header("location") else {
            return Ok(None);
        };
        let mut next = request.clone();
        next.url = self.follow(Method::GET, &location, Some(&request.url))?.url;
        if becomes_get {
            next.method = Method::GET;
            next.body = Bytes::new();
            next.body_source = BodySource::Text;
            next.headers.remove(header::CONTENT_TYPE);
        }
        next.headers.remove(header::COOKIE);
        self.add_cookies(&mut next)?;
        if !request.own_cookies.is_empty() {
            next.set_header("cookie", &request.own_cookies)?;
        }
        Ok(Some(next))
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
        for (name, value) in &self.headers {
            request.set_header(name, value)?;
        }
        self.add_cookies(&mut request)?;
        for value in request.headers.values_mut() {
            value.set_sensitive(true);
        }
        Ok(request)
    }

    fn add_cookies(&self, request: &mut Request) -> Result<(), RequestError> {
        match self.cookies().header_for(&request.url) {
            Some(cookies) => request.replace_header("cookie", &cookies),
            None => Ok(()),
        }
    }

    /// The value of one of the session's cookies. One that goes to `url` comes before any other.
    pub fn cookie(&self, name: &str, url: &Url) -> Option<String> {
        self.cookies().value(name, url)
    }

    /// The cookies that answers have set, each with its attributes, as an endpoint's `auth` has them.
    pub fn described_cookies(&self) -> Vec<serde_json::Value> {
        self.cookies().described()
    }

    /// Tells `redactor` the cookies that may be credentials, which a page may repeat.
    pub fn register_secrets(&self, redactor: &mut Redactor) {
        for value in self.cookies().long_values() {
            redactor.learn_text(&value);
        }
    }

    pub async fn send(&self, request: &Request) -> Result<Response, SendError> {
        let response = request.send().await?;
        for value in response.headers.get_all(header::SET_COOKIE) {
            let set_cookie = String::from_utf8_lossy(value.as_bytes());
            self.cookies().apply(&set_cookie, &request.url);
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
