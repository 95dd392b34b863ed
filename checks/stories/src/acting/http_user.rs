//! The model's requests to the app's HTTP API, and the answers without their credentials.

use std::time::Instant;

use reqwest::Method;
use reqwest::header::SET_COOKIE;
use serde_json::{Value, json};
use setpiece_checks::error::describe;
use setpiece_checks::http::{Request, RequestError, Response, Session, parse_method, path_under};
use setpiece_checks::scope::{Place, Scope};
use setpiece_checks::value::{Rounding, parse_lenient};
use url::{Position, Url};

use super::exchange::{Body, Exchange, NextAction};
use crate::redactor::ModelRedactor;
use crate::trajectory::RESPONSE_BODY;
use crate::view::text_of_html;

pub(super) const SEARCH: &str = "SEARCH";
pub(super) const ACTIONS: [&str; 6] = ["GET", "POST", "PUT", "PATCH", "DELETE", SEARCH];
/// The model may not set these, which could reach another site or make two requests of one.
const RESERVED_HEADERS: [&str; 3] = ["host", "content-length", "transfer-encoding"];

/// It lasts through all parts of a sequence, with its cookies.
pub(super) struct HttpUser {
    pub app: Url,
    pub session: Session,
    pub body_limit: usize,
}

/// Why the request that the model asked for was not sent. The model is told, and may try another.
#[derive(Debug, thiserror::Error)]
enum NotSent {
    #[error("a header is written as `Name: value`")]
    MalformedHeader,
    #[error(transparent)]
    Request(#[from] RequestError),
}

/// What the model's answer has beside its thought and its action.
pub(super) fn answer_fields() -> Vec<(&'static str, Value)> {
    let text = json!({ "type": "string" });
    vec![
        ("path", text.clone()),
        ("body", text.clone()),
        ("headers", json!({ "type": "array", "items": text })),
    ]
}

/// A link such as `next` or `?page=2` starts from the request's URL, and the model's paths do not.
fn from_root(request: &Url, link: String) -> String {
    if link.starts_with('/') || Url::parse(&link).is_ok() {
        return link;
    }
    match request.join(&link) {
        Ok(url) => url[Position::BeforePath..].to_owned(),
        Err(_) => link,
    }
}

impl HttpUser {
    pub async fn send(&self, next: &NextAction, redactor: &mut ModelRedactor) -> Exchange {
        let request = self.request(next, redactor);
        let mut exchange = Exchange::default();
        let line = redactor.mask_text(&format!("{} {}", next.action, next.path));
        exchange.asked.insert("request".into(), line.into());

        let request = match request {
            Ok(request) => request,
            Err(error) => {
                exchange.answer("not_sent", redactor.text(&describe(&error)));
                return exchange;
            }
        };
        let body = self.masked(&String::from_utf8_lossy(&request.body), redactor);
        if !body.is_empty() {
            exchange
                .asked
                .insert("request_body".into(), body.recorded());
        }
        let started = Instant::now();
        match self.session.send(&request).await {
            Ok(response) => self.observe(&request.url, &response, &mut exchange, redactor),
            Err(error) => exchange.answer("error", redactor.text(&describe(&error))),
        }
        exchange.answer("duration_ms", started.elapsed().as_millis() as u64);
        exchange
    }

    /// The request that the model asked for, with each handle replaced by its credential.
    fn request(&self, next: &NextAction, redactor: &ModelRedactor) -> Result<Request, NotSent> {
        let secrets = redactor.handles();
        let mut request = self.addressed(next, &secrets)?;
        for header in &next.headers {
            if header.trim().is_empty() {
                continue;
            }
            let (name, value) = header.split_once(':').ok_or(NotSent::MalformedHeader)?;
            let name = name.trim();
            if !RESERVED_HEADERS.contains(&name.to_lowercase().as_str()) {
                let value = secrets
                    .fill(value.trim(), Place::Text)
                    .map_err(RequestError::Token)?;
                request.set_header(name, &value)?;
            }
        }
        let body = next.body.plain();
        let has_body = !next.body.is_null() && !body.trim().is_empty();
        if has_body && request.method != Method::GET {
            request
                .set_text_body(&body, |body, place| secrets.fill(body, place))
                .map_err(RequestError::Token)?;
        }
        Ok(request)
    }

    /// The model may give a whole link, a path from the origin, or a path from the base URL.
    fn addressed(&self, next: &NextAction, secrets: &Scope) -> Result<Request, RequestError> {
        let method = parse_method(&next.action)?;
        let link = secrets.fill(next.path.trim(), Place::Url)?;
        // The app's own links lead to the app, and have to go through the proxy as well.
        if let Some(path) = path_under(&link, &self.app.origin().ascii_serialization()) {
            return self.session.follow(method, path, None);
        }
        let base_path = self.app.path().trim_end_matches('/');
        if Url::parse(&link).is_ok() || path_under(&link, base_path).is_some() {
            return self.session.follow(method, &link, None);
        }
        self.session.request(method, &link)
    }

    /// Adds what the model and the judge are shown of an answer.
    fn observe(
        &self,
        url: &Url,
        response: &Response,
        exchange: &mut Exchange,
        redactor: &mut ModelRedactor,
    ) {
        for value in response.headers.get_all(SET_COOKIE) {
            if let Ok(cookie) = value.to_str() {
                redactor.learn_cookies(cookie);
            }
        }
        // The body is masked first, since it may name a credential that a header repeats.
        let body = self.body_of(response, redactor);

        exchange.answer("status", response.status.as_u16());
        for name in ["location", "link", "retry-after", "content-disposition"] {
            let Some(mut value) = response.header(name) else {
                continue;
            };
            if name == "location" {
                value = from_root(url, value);
            }
            let shown = self.masked(&value, redactor);
            if !shown.is_empty() {
                exchange.answer(name, shown.recorded());
            }
        }
        if !body.is_empty() {
            exchange.answer_with_body(RESPONSE_BODY, body);
        }
    }

    fn body_of(&self, response: &Response, redactor: &mut ModelRedactor) -> Body {
        let text = response.text();
        let media_type = response.media_type();
        let is_html =
            media_type.is_some_and(|it| matches!(it.subtype().as_str(), "html" | "xhtml"));
        // Some apps call all that they send HTML, even JSON.
        if !is_html || parse_lenient(&text).is_some() {
            return self.masked(&text, redactor);
        }
        // Scripts and attributes that are about to be dropped may show what in the text is a credential.
        redactor.learn(text.as_ref().into());
        self.masked(&text_of_html(&text), redactor)
    }

    fn masked(&self, body: &str, redactor: &mut ModelRedactor) -> Body {
        let value = parse_lenient(body).unwrap_or_else(|| body.into());
        let masked = redactor.mask(value.to_value(Rounding::KeepDigits));
        Body::new(masked, self.body_limit)
    }
}
