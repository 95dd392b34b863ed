//! One request: putting it together, sending it, and showing it in a report.

use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use reqwest::Method;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use setpiece_common::http::Clients;
use setpiece_common::redact::{MASK, Redactor, is_sensitive};
use setpiece_common::text::{shell_quoted, tokens};
use url::Url;

use super::cookies::{cookie_pairs, merged_cookies};
use super::decode::decompress;
use super::error::{RequestError, SendError, TransportError};
use super::multipart::{self, FormPart};
use super::response::{BODY_BYTES, Response, masked};
use crate::scope::{Place, whole_token};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

static CLIENTS: LazyLock<Clients> = LazyLock::new(Clients::default);

#[derive(Debug, Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub timeout: Duration,
    /// What the body was made of, so that a report can name a file in place of its bytes.
    pub body_source: BodySource,
    /// The cookies that were set as a header, and not by the session. They outlast a redirect.
    pub own_cookies: String,
}

#[derive(Debug, Clone)]
pub enum BodySource {
    Text,
    /// The file's path.
    File(String),
    Multipart(Vec<FormPart>),
}

impl Request {
    pub fn get(url: Url) -> Self {
        Self {
            method: Method::GET,
            url,
            headers: HeaderMap::new(),
            body: Bytes::new(),
            timeout: DEFAULT_TIMEOUT,
            body_source: BodySource::Text,
            own_cookies: String::new(),
        }
    }

    /// A `Cookie` header adds to the session's cookies, and replaces only those of the same names.
    pub fn set_header(&mut self, name: &str, value: &str) -> Result<(), RequestError> {
        if !name.eq_ignore_ascii_case("cookie") {
            return self.replace_header(name, value);
        }
        self.own_cookies = merged_cookies(&self.own_cookies, value);
        let present = self.headers.get(header::COOKIE).map(HeaderValue::as_bytes);
        let all = merged_cookies(&String::from_utf8_lossy(present.unwrap_or_default()), value);
        self.replace_header(name, &all)
    }

    pub(super) fn replace_header(&mut self, name: &str, value: &str) -> Result<(), RequestError> {
        let Ok(name) = HeaderName::try_from(name) else {
            return Err(RequestError::HeaderName { name: name.into() });
        };
        let Ok(value) = HeaderValue::try_from(value) else {
            return Err(RequestError::HeaderValue {
                name: name.to_string(),
            });
        };
        self.headers.insert(name, value);
        Ok(())
    }

    /// `content_type` applies unless a header names another.
    pub fn set_body(&mut self, body: impl Into<Bytes>, content_type: &'static str) {
        self.headers
            .entry(header::CONTENT_TYPE)
            .or_insert(HeaderValue::from_static(content_type));
        self.body = body.into();
    }

    pub fn set_file_body(&mut self, path: &str, content: Bytes, content_type: &'static str) {
        self.set_body(content, content_type);
        self.body_source = BodySource::File(path.to_owned());
    }

    /// It replaces any `Content-Type`, which has to name the boundary between the parts.
    pub fn set_multipart_body(&mut self, parts: Vec<FormPart>) -> Result<(), RequestError> {
        let (content_type, body) = multipart::encode(&parts);
        self.body = body.into();
        self.body_source = BodySource::Multipart(parts);
        self.replace_header("content-type", &content_type)
    }

    /// How values are to be escaped in a body that is written as text.
    fn place_in(&self, body: &str) -> Place {
        let Some(given) = self.headers.get(header::CONTENT_TYPE) else {
            return if looks_like_json(body) {
                Place::Json
            } else {
                Place::Text
            };
        };
        let content_type = String::from_utf8_lossy(given.as_bytes()).to_ascii_lowercase();
        if content_type.contains("json") {
            Place::Json
        } else if content_type.contains("urlencoded") {
            Place::Url
        } else if content_type.contains("xml") || content_type.contains("html") {
            Place::Xml
        } else {
            Place::Text
        }
    }

    /// Sets a body that is written as text. `fill` is told how to escape the values of its tokens.
    pub fn set_text_body<E>(
        &mut self,
        template: &str,
        fill: impl FnOnce(&str, Place) -> Result<String, E>,
    ) -> Result<(), E> {
        let place = self.place_in(template);
        let content_type = match place {
            Place::Json => "application/json",
            _ => "text/plain; charset=utf-8",
        };
        self.set_body(fill(template, place)?, content_type);
        Ok(())
    }

    /// Sends it once and reads the whole answer, whatever its status. A compressed body is decoded,
    /// but its headers stay as they came, since a check may be about them.
    pub async fn send(&self) -> Result<Response, SendError> {
        let mut response = self.send_without_decoding().await?;
        if let Some(codings) = response.header("content-encoding") {
            response.body = decompress(response.body, &codings, BODY_BYTES)?;
        }
        Ok(response)
    }

    /// As `send`, but a compressed body stays compressed.
    async fn send_without_decoding(&self) -> Result<Response, SendError> {
        match tokio::time::timeout(self.timeout, self.exchange()).await {
            Ok(answer) => answer,
            Err(_) => Err(SendError::TimedOut(self.timeout)),
        }
    }

    async fn exchange(&self) -> Result<Response, SendError> {
        let no_answer = |error| SendError::NoAnswer {
            origin: self.url.origin().ascii_serialization(),
            source: TransportError(error),
        };
        let mut request = reqwest::Request::new(self.method.clone(), self.url.clone());
        *request.headers_mut() = self.headers.clone();
        let needs_body = matches!(self.method, Method::POST | Method::PUT | Method::PATCH);
        if needs_body || !self.body.is_empty() {
            *request.body_mut() = Some(self.body.clone().into());
            request
                .headers_mut()
                .insert(header::CONTENT_LENGTH, self.body.len().into());
        }

        let client = CLIENTS.for_url(&self.url).map_err(no_answer)?;
        let mut response = client.execute(request).await.map_err(no_answer)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(no_answer)? {
            if body.len() + chunk.len() > BODY_BYTES {
                return Err(SendError::TooLarge { limit: BODY_BYTES });
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Response {
            status: response.status(),
            headers: std::mem::take(response.headers_mut()),
            body: body.into(),
        })
    }

    /// Tells `redactor` each credential that the request carries, so that it masks them.
    pub fn register_secrets(&self, redactor: &mut Redactor) {
        redactor.learn(&self.body);
        redactor.learn_parameters(self.url.as_str());
        let mut fields: Vec<_> = self.url.query_pairs().collect();
        if !self.body.starts_with(b"{") {
            fields.extend(url::form_urlencoded::parse(&self.body));
        }
        if let BodySource::Multipart(parts) = &self.body_source {
            for part in parts.iter().filter(|part| part.path.is_none()) {
                fields.push((
                    part.name.as_str().into(),
                    String::from_utf8_lossy(&part.content),
                ));
            }
        }
        for (name, value) in fields {
            // A field may hold JSON, with credentials of its own.
            redactor.learn(value.as_bytes());
            if is_sensitive(&name) {
                redactor.learn_text(&value);
            }
        }
        for (name, value) in &self.headers {
            if !is_secret(name, value) {
                continue;
            }
            let value = String::from_utf8_lossy(value.as_bytes());
            if name == header::COOKIE {
                for (_, secret) in cookie_pairs(&value) {
                    redactor.learn_text(&secret);
                }
            }
            redactor.learn_text(&value);
        }
    }

    /// A command that repeats it, once the masked parts are put back.
    pub fn curl(&self, redactor: &Redactor) -> String {
        let mut words = vec!["curl --globoff".to_owned()];
        if self.method == Method::HEAD {
            words.push("--head".into());
        } else {
            words.push(format!("-X {}", self.method));
        }
        words.push(shell_quoted(&redactor.text(self.url.as_str())));
        let is_multipart = matches!(self.body_source, BodySource::Multipart(_));
        for (name, value) in &self.headers {
            // curl chooses a boundary of its own.
            if is_multipart && name == header::CONTENT_TYPE {
                continue;
            }
            let shown = if is_secret(name, value) {
                MASK.into()
            } else {
                redactor.text(&String::from_utf8_lossy(value.as_bytes()))
            };
            words.push(format!("-H {}", shell_quoted(&format!("{name}: {shown}"))));
        }
        match &self.body_source {
            BodySource::Text if self.body.is_empty() => {}
            BodySource::Text => {
                let body = masked(&self.body, redactor);
                words.push(format!("--data-raw {}", shell_quoted(&body)));
            }
            BodySource::File(path) => {
                words.push(format!(
                    "--data-binary {}",
                    shell_quoted(&format!("@{path}"))
                ));
            }
            BodySource::Multipart(parts) => {
                for part in parts {
                    words.push(part.curl_option(redactor));
                }
            }
        }
        words.join(" ")
    }
}

fn is_secret(name: &HeaderName, value: &HeaderValue) -> bool {
    value.is_sensitive() || is_sensitive(name.as_str())
}

/// Broken JSON counts too, since a step may send it on purpose. `[INFO] {{name}} came` does not.
fn looks_like_json(template: &str) -> bool {
    let template = template.trim();
    if whole_token(template).is_some() {
        return true;
    }
    let mut sample = String::new();
    let mut done = 0;
    for (range, _) in tokens(template) {
        sample += &template[done..range.start];
        sample.push('1');
        done = range.end;
    }
    sample += &template[done..];

    let Some(items) = sample.strip_prefix('[') else {
        return sample.starts_with('{');
    };
    match serde_json::from_str::<serde::de::IgnoredAny>(&sample) {
        Ok(_) => true,
        Err(error) => error.is_eof() || items.trim_start().starts_with(['{', '"']),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_not_taken_for_json_because_of_its_first_character() {
        for json in [
            "{{n}}",
            r#" {"a": {{n}}}"#,
            "[{{n}}, 2]",
            "{broken",
            "[1,",
            r#"[{"a"]"#,
        ] {
            assert!(looks_like_json(json), "{json}");
        }
        for text in [
            "{{n}} says hi",
            "[INFO] {{n}} came",
            "[{{n}}] came",
            "[2030-01-01]",
            "hi",
        ] {
            assert!(!looks_like_json(text), "{text}");
        }
    }
}
