//! Sending one request as someone, to one origin and nowhere else.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use serde_json::{Map, Value};
use setpiece_common::http::{self, Clients};
use setpiece_common::json;
use setpiece_common::redact::{MASK, Redactor, is_sensitive};
use setpiece_common::text::{shell_quoted, shortened};
use url::Url;

use crate::scope::Place;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
pub const BODY_BYTES: usize = 64 << 20;
/// Of a body that is shown in a report.
const EXCERPT: usize = 500;

static CLIENTS: LazyLock<Clients> = LazyLock::new(Clients::default);

/// Someone's login, and what is known about their data.
#[derive(Debug, Default, Clone, serde::Serialize, serde::Deserialize)]
pub struct Actor {
    pub headers: Vec<(String, String)>,
    pub cookies: Vec<(String, String)>,
    /// For tokens: `refs`, `auth`, `testRunId` and the resolved variables.
    pub values: Map<String, Value>,
}

impl Actor {
    /// Teaches `redactor` every credential of theirs.
    pub fn confide(&self, redactor: &mut Redactor) {
        self.headers
            .iter()
            .chain(&self.cookies)
            .for_each(|(_, value)| redactor.learn_text(value));
        redactor.learn(json::text(&self.values).as_bytes());
    }
}

#[derive(Debug, Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub timeout: Duration,
}

#[derive(Debug, Clone)]
pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// One actor's visit to one base URL. It keeps the cookies that they are given, and follows no redirect.
pub struct Session {
    base: Url,
    headers: Vec<(String, String)>,
    cookies: Mutex<Vec<(String, String)>>,
}

pub fn parse_base_url(text: &str) -> Result<Url, String> {
    http::parse_url(text).ok().filter(|url| url.query().is_none()).ok_or_else(|| {
        "a base URL is an http:// or https:// address with no login and no query, such as http://localhost:3000".into()
    })
}

pub fn parse_method(text: &str) -> Result<Method, String> {
    const KNOWN: [&str; 9] = [
        "GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TRACE", "QUERY",
    ];
    let known = KNOWN
        .iter()
        .find(|known| known.eq_ignore_ascii_case(text.trim()))
        .and_then(|known| known.parse().ok());
    known.ok_or_else(|| {
        format!(
            "unknown method `{text}`{}",
            setpiece_common::text::suggest(text, KNOWN)
        )
    })
}

/// With all cookies in one header.
pub fn login_headers(
    headers: &[(String, String)],
    cookies: &[(String, String)],
) -> Vec<(String, String)> {
    let (given, others): (Vec<_>, Vec<_>) = headers
        .iter()
        .cloned()
        .partition(|(name, _)| name.eq_ignore_ascii_case("cookie"));
    let cookie = http::cookie_header(given.last().map(|(_, value)| value.as_str()), cookies);
    others
        .into_iter()
        .chain(cookie.map(|cookie| ("cookie".into(), cookie)))
        .collect()
}

/// The rest of a link that leads to `start`, or under it.
pub fn under<'a>(link: &'a str, start: &str) -> Option<&'a str> {
    link.strip_prefix(start)
        .filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
}

impl Session {
    pub fn new(base: Url, actor: &Actor) -> Self {
        Self {
            base,
            headers: actor.headers.clone(),
            cookies: actor.cookies.clone().into(),
        }
    }

    fn cookies(&self) -> MutexGuard<'_, Vec<(String, String)>> {
        self.cookies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `path` goes after the base URL's own.
    pub fn request(&self, method: Method, path: &str) -> Result<Request, String> {
        // The URL parser would resolve these, and the request would reach something else.
        let is_dots = |segment: &str| {
            matches!(
                segment.to_ascii_lowercase().replace("%2e", ".").as_str(),
                "." | ".."
            )
        };
        if path
            .split('?')
            .next()
            .unwrap_or_default()
            .split(['/', '\\'])
            .any(is_dots)
        {
            return Err(format!("the path {path} has `.` or `..` as a segment"));
        }
        let url = format!(
            "{}/{}",
            self.base.as_str().trim_end_matches('/'),
            path.strip_prefix('/').unwrap_or(path)
        );
        self.request_at(
            method,
            url.parse()
                .map_err(|error| format!("the path {path} does not make a URL: {error}"))?,
        )
    }

    /// For a link that the app itself gave, as in a `Location` header.
    pub fn follow(&self, method: Method, link: &str) -> Result<Request, String> {
        self.request_at(
            method,
            self.base
                .join(link)
                .map_err(|error| format!("{link} is not a link: {error}"))?,
        )
    }

    fn request_at(&self, method: Method, url: Url) -> Result<Request, String> {
        if url.origin() != self.base.origin() {
            return Err(format!(
                "{} is not the base URL's origin, and requests go nowhere else",
                url.origin().ascii_serialization()
            ));
        }
        let mut request = Request {
            method,
            ..Request::get(url)
        };
        login_headers(&self.headers, &self.cookies())
            .iter()
            .try_for_each(|(name, value)| request.set_header(name, value))?;
        request
            .headers
            .values_mut()
            .for_each(|value| value.set_sensitive(true));
        Ok(request)
    }

    pub async fn send(&self, request: &Request) -> Result<Response, String> {
        let response = request.send().await?;
        for cookie in response
            .headers
            .get_all(header::SET_COOKIE)
            .iter()
            .filter_map(|cookie| cookie.to_str().ok())
        {
            let Some((name, value)) = cookie
                .split(';')
                .next()
                .and_then(|pair| pair.split_once('='))
            else {
                continue;
            };
            let has_ended =
                |(key, value): (&str, &str)| match key.trim().to_ascii_lowercase().as_str() {
                    "max-age" => value.trim().parse().is_ok_and(|seconds: i64| seconds <= 0),
                    "expires" => value.contains("1970"),
                    _ => false,
                };
            let is_removal = value.trim_matches('"').is_empty()
                || cookie
                    .split(';')
                    .skip(1)
                    .filter_map(|pair| pair.split_once('='))
                    .any(has_ended);
            let mut cookies = self.cookies();
            cookies.retain(|(kept, _)| kept != name.trim());
            cookies
                .extend((!is_removal).then(|| (name.trim().to_owned(), value.trim().to_owned())));
        }
        Ok(response)
    }
}

impl Request {
    pub fn get(url: Url) -> Self {
        Self {
            method: Method::GET,
            url,
            headers: HeaderMap::new(),
            body: Bytes::new(),
            timeout: DEFAULT_TIMEOUT,
        }
    }

    pub fn set_header(&mut self, name: &str, value: &str) -> Result<(), String> {
        let name =
            HeaderName::try_from(name).map_err(|_| format!("`{name}` is not a header's name"))?;
        let value = HeaderValue::try_from(value).map_err(|_| {
            format!("the value of the header `{name}` holds a line break or a control character")
        })?;
        self.headers.insert(name, value);
        Ok(())
    }

    /// `content_type` applies unless a header names another.
    pub fn set_body(&mut self, body: String, content_type: &'static str) {
        self.headers
            .entry(header::CONTENT_TYPE)
            .or_insert(HeaderValue::from_static(content_type));
        self.body = body.into();
    }

    /// How values are to be escaped in a body that is written as text.
    fn place_in(&self, body: &str) -> Place {
        match self
            .headers
            .get(header::CONTENT_TYPE)
            .map(|given| String::from_utf8_lossy(given.as_bytes()).to_ascii_lowercase())
        {
            None if body.trim_start().starts_with(['{', '[']) => Place::Json,
            Some(given) if given.contains("json") => Place::Json,
            Some(given) if given.contains("urlencoded") => Place::Url,
            Some(given) if given.contains("xml") || given.contains("html") => Place::Xml,
            _ => Place::Text,
        }
    }

    /// `fill` is told how values are to be escaped in `template`.
    pub fn set_text_body(
        &mut self,
        template: &str,
        fill: impl FnOnce(&str, Place) -> Result<String, String>,
    ) -> Result<(), String> {
        let place = self.place_in(template);
        self.set_body(
            fill(template, place)?,
            if place == Place::Json {
                "application/json"
            } else {
                "text/plain; charset=utf-8"
            },
        );
        Ok(())
    }

    /// An error means that no whole answer came.
    pub async fn send(&self) -> Result<Response, String> {
        let failed = |error: reqwest::Error| {
            format!(
                "no answer from {}: {}",
                self.url.origin().ascii_serialization(),
                http::cause(&error)
            )
        };
        let sending = async {
            let mut request = reqwest::Request::new(self.method.clone(), self.url.clone());
            *request.headers_mut() = self.headers.clone();
            *request.body_mut() = (!self.body.is_empty()
                || matches!(self.method, Method::POST | Method::PUT | Method::PATCH))
            .then(|| self.body.clone().into());
            if request.body().is_some() {
                request
                    .headers_mut()
                    .insert(header::CONTENT_LENGTH, self.body.len().into());
            }
            let mut response = CLIENTS
                .for_url(&self.url)
                .map_err(failed)?
                .execute(request)
                .await
                .map_err(failed)?;
            let mut body = Vec::new();
            if !http::read_capped(&mut response, &mut body, BODY_BYTES)
                .await
                .map_err(failed)?
            {
                return Err(format!(
                    "the answer is over the limit of {} MiB",
                    BODY_BYTES >> 20
                ));
            }
            Ok(Response {
                status: response.status(),
                headers: std::mem::take(response.headers_mut()),
                body: body.into(),
            })
        };
        tokio::time::timeout(self.timeout, sending)
            .await
            .unwrap_or_else(|_| {
                Err(format!(
                    "no answer within {}",
                    humantime::format_duration(self.timeout)
                ))
            })
    }

    /// Teaches `redactor` the credentials that it carries.
    pub fn confide(&self, redactor: &mut Redactor) {
        redactor.learn(&self.body);
        let form = url::form_urlencoded::parse(if self.body.starts_with(b"{") {
            &[]
        } else {
            &self.body
        });
        self.url
            .query_pairs()
            .chain(form)
            .filter(|(name, _)| is_sensitive(name))
            .for_each(|(_, value)| redactor.learn_text(&value));
        for (name, value) in self
            .headers
            .iter()
            .filter(|(name, value)| value.is_sensitive() || is_sensitive(name.as_str()))
        {
            let value = String::from_utf8_lossy(value.as_bytes());
            let cookies = value
                .split("; ")
                .filter_map(|pair| pair.split_once('='))
                .filter(|_| name == header::COOKIE)
                .map(|(_, value)| value);
            cookies
                .chain([&*value])
                .for_each(|secret| redactor.learn_text(secret));
        }
    }

    /// A command that repeats it, once the masked parts are put back.
    pub fn curl(&self, redactor: &Redactor) -> String {
        let mut words = vec![
            "curl --globoff".to_owned(),
            if self.method == Method::HEAD {
                "--head".into()
            } else {
                format!("-X {}", self.method)
            },
        ];
        words.push(shell_quoted(&redactor.text(self.url.as_str())));
        for (name, value) in &self.headers {
            let is_secret = value.is_sensitive() || is_sensitive(name.as_str());
            let value = if is_secret {
                MASK.into()
            } else {
                redactor.text(&String::from_utf8_lossy(value.as_bytes()))
            };
            words.push(format!("-H {}", shell_quoted(&format!("{name}: {value}"))));
        }
        words.extend(
            (!self.body.is_empty())
                .then(|| format!("--data-raw {}", shell_quoted(&masked(&self.body, redactor)))),
        );
        words.join(" ")
    }
}

impl Response {
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        encoding_rs::UTF_8.decode(&self.body).0
    }

    pub fn json(&self) -> Option<Value> {
        json::lenient(&self.text()).ok()
    }

    /// All of the header's values, as one.
    pub fn header(&self, name: &str) -> Option<String> {
        let values: Vec<_> = self
            .headers
            .get_all(name)
            .iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
            .collect();
        (!values.is_empty()).then(|| values.join(", "))
    }

    /// The status, and the start of the body with its credentials masked.
    pub fn excerpt(&self, redactor: &Redactor) -> String {
        format!(
            "{} {}",
            self.status,
            shortened(&masked(&self.body, redactor), EXCERPT)
        )
        .trim_end()
        .to_owned()
    }
}

/// A body without its credentials.
pub fn masked(body: &[u8], redactor: &Redactor) -> String {
    let text = String::from_utf8_lossy(body);
    json::lenient(&text).map_or_else(
        |_| redactor.text(&text),
        |document| redactor.clone().json(document).to_string(),
    )
}
