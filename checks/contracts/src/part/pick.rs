//! Naming a part of a response, and taking it from one.

use std::cell::OnceCell;
use std::fmt;

use percent_encoding::percent_decode_str;
use regex::Regex;
use reqwest::header::HeaderName;
use scraper::Html;
use setpiece_checks::http::{Response, Session};
use setpiece_checks::value::{Json, Rounding, parse_lenient};
use setpiece_common::redact::is_sensitive;
use setpiece_common::text::{suggest, tokens};
use url::Url;

use super::css::Css;
use super::json_path::{Query, QueryError};
use super::link::find_link;
use super::page;
use crate::condition::{Gap, Shape};

const KINDS: [&str; 5] = ["header", "cookie", "css", "regex", "link"];

pub(crate) enum Part {
    Header(String),
    Json(Query),
    Body,
    Css(Css),
    Cookie(String),
    Regex(Regex),
    /// The target of the `Link` header's link with this relation.
    Link(String),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum PartError {
    #[error("`{0}` is not a header's name")]
    HeaderName(String),
    #[error("`{0}` is not a CSS selector such as `css:input[name=csrf]@value`")]
    Selector(String),
    #[error("the regular expression is not valid ({0})")]
    Regex(String),
    #[error("`{0}:` needs something after it, with no token in it")]
    Argument(String),
    #[error("nothing is extracted from `{kind}:`{suggestion}")]
    UnknownKind { kind: String, suggestion: String },
    #[error(transparent)]
    Query(#[from] QueryError),
}

/// The body is not of the format that a part is looked for in.
#[derive(Debug, thiserror::Error)]
pub(crate) enum WrongFormat {
    #[error("the body is not JSON")]
    NotJson,
    #[error("the body is not JSON, which has no NaN or Infinity")]
    NotFinite,
    #[error("the body is not HTML")]
    NotHtml,
    #[error("the page nests its elements more than {} deep", page::DEEPEST)]
    TooDeep,
}

/// A response. Its body is parsed once, and only if a part needs that.
pub(crate) struct Answer<'a> {
    pub response: &'a Response,
    /// Where it came from.
    pub url: &'a Url,
    session: &'a Session,
    json: OnceCell<Option<(Json, serde_json::Value)>>,
    page: OnceCell<Html>,
}

impl<'a> Answer<'a> {
    pub fn new(response: &'a Response, url: &'a Url, session: &'a Session) -> Self {
        Self {
            response,
            url,
            session,
            json: OnceCell::new(),
            page: OnceCell::new(),
        }
    }

    /// The body as it is, and with its numbers rounded.
    fn json(&self) -> Result<&(Json, serde_json::Value), WrongFormat> {
        let parsed = self.json.get_or_init(|| {
            let exact = self.response.json()?;
            let rounded = exact.to_value(Rounding::Nearest);
            Some((exact, rounded))
        });
        match parsed {
            Some(parsed) => Ok(parsed),
            None if parse_lenient(&self.response.text()).is_some() => Err(WrongFormat::NotFinite),
            None => Err(WrongFormat::NotJson),
        }
    }

    /// Any text parses as HTML, and then lacks every element. So it has to start with a tag or say that it is HTML.
    fn page(&self) -> Result<&Html, WrongFormat> {
        if let Some(page) = self.page.get() {
            return Ok(page);
        }
        let text = self.response.text();
        let is_declared = self
            .response
            .media_type()
            .is_some_and(|it| it.subtype() == "html");
        if !text.trim_start().starts_with('<') && (text.is_empty() || !is_declared) {
            return Err(WrongFormat::NotHtml);
        }
        let parsed = page::parse(&text).ok_or(WrongFormat::TooDeep)?;
        Ok(self.page.get_or_init(|| parsed))
    }
}

impl Part {
    pub fn header(name: &str) -> Result<Self, PartError> {
        match HeaderName::try_from(name) {
            Ok(name) => Ok(Self::Header(name.to_string())),
            Err(_) => Err(PartError::HeaderName(name.into())),
        }
    }

    pub fn json_path(text: &str) -> Result<Self, PartError> {
        Ok(Self::Json(Query::parse(text)?))
    }

    /// `css:SELECTOR`.
    pub fn css(text: &str) -> Result<Self, PartError> {
        let css = text.trim().strip_prefix("css:").map(str::trim);
        if tokens(text).next().is_some() {
            return Err(PartError::Argument("css".into()));
        }
        match css.and_then(Css::parse) {
            Some(css) => Ok(Self::Css(css)),
            None => Err(PartError::Selector(text.into())),
        }
    }

    /// What `extract` takes: a JSONPath, or `KIND:ARGUMENT`.
    pub fn to_extract(text: &str) -> Result<Self, PartError> {
        let text = text.trim_start();
        let Some((kind, argument)) = text.split_once(':').filter(|_| !text.starts_with('$')) else {
            return Self::json_path(text);
        };
        if argument.trim().is_empty() || tokens(argument).next().is_some() {
            return Err(PartError::Argument(kind.into()));
        }
        match kind {
            "header" => Self::header(argument.trim()),
            "cookie" => Ok(Self::Cookie(argument.trim().into())),
            "css" => Self::css(text),
            "link" => Ok(Self::Link(argument.trim().into())),
            "regex" => Regex::new(argument).map(Self::Regex).map_err(|error| {
                PartError::Regex(error.to_string().lines().last().unwrap_or_default().into())
            }),
            _ => Err(PartError::UnknownKind {
                kind: kind.into(),
                suggestion: suggest(kind, KINDS),
            }),
        }
    }

    pub fn shape(&self) -> Shape {
        match self {
            Self::Json(query) if query.is_singular => Shape::Json,
            Self::Json(_) => Shape::Matches,
            Self::Css(_) => Shape::Elements,
            _ => Shape::Text,
        }
    }

    /// A part that can match several values gives a list, however many it does match.
    pub fn pick(&self, answer: &Answer) -> Result<Option<Json>, WrongFormat> {
        let response = answer.response;
        Ok(match self {
            Self::Header(name) => response.header(name).map(Json::from),
            Self::Body => Some(response.text().into_owned().into()),
            Self::Json(query) => {
                let (exact, rounded) = answer.json()?;
                let mut matches = query.select(exact, rounded).into_iter().cloned();
                if query.is_singular {
                    matches.next()
                } else {
                    Some(Json::Array(matches.collect()))
                }
            }
            Self::Css(css) => {
                let texts = css.select(answer.page()?);
                Some(Json::Array(texts.into_iter().map(Json::from).collect()))
            }
            // Frameworks escape a cookie's value, and expect it back unescaped in a header or a form.
            Self::Cookie(name) => answer.session.cookie(name, answer.url).map(|value| {
                let decoded = percent_decode_str(value.trim_matches('"')).decode_utf8();
                decoded.as_deref().unwrap_or(&value).into()
            }),
            Self::Regex(pattern) => {
                let group = if pattern.captures_len() > 1 { 1 } else { 0 };
                let text = response.text();
                let found = pattern.captures(&text).and_then(|found| found.get(group));
                found.map(|found| found.as_str().into())
            }
            Self::Link(relation) => {
                let header = response.header("link").unwrap_or_default();
                find_link(&header, relation).map(Json::from)
            }
        })
    }

    /// What is missing from the list that `pick` gives.
    pub fn find_gap(&self, answer: &Answer) -> Result<Option<Gap>, WrongFormat> {
        Ok(match self {
            Self::Json(query) => query.find_gap(&answer.json()?.1),
            Self::Css(css) => css.find_gap(answer.page()?),
            _ => None,
        })
    }

    pub fn is_text_of_elements(&self) -> bool {
        matches!(self, Self::Css(css) if css.attribute.is_none())
    }

    /// Its value, or of several the first.
    pub fn pick_first(&self, answer: &Answer) -> Result<Option<Json>, WrongFormat> {
        let picked = self.pick(answer)?;
        Ok(match (self.shape(), picked) {
            (Shape::Matches | Shape::Elements, Some(Json::Array(all))) => all.into_iter().next(),
            (_, picked) => picked,
        })
    }

    /// Whether the names in it say that it is a credential.
    pub fn is_sensitive(&self) -> bool {
        let is_separator = |c: char| !c.is_alphanumeric() && c != '_' && c != '-';
        let is_secret = |name: &str| is_sensitive(name) || name.to_lowercase().contains("srf");
        match self {
            Self::Header(name) => is_secret(name),
            Self::Json(query) => {
                let mut names = query.written.rsplit(is_separator);
                names.find(|name| !name.is_empty()).is_some_and(is_secret)
            }
            Self::Css(css) => css.written.split(is_separator).any(is_secret),
            Self::Regex(pattern) => pattern.as_str().split(is_separator).any(is_secret),
            Self::Cookie(_) => true,
            Self::Body | Self::Link(_) => false,
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header(name) => write!(f, "the header {name}"),
            Self::Json(query) => f.write_str(&query.written),
            Self::Body => f.write_str("the body"),
            Self::Css(css) => write!(f, "css:{}", css.written),
            Self::Cookie(name) => write!(f, "the cookie {name}"),
            Self::Regex(pattern) => write!(f, "regex:{pattern}"),
            Self::Link(relation) => write!(f, "the link `{relation}`"),
        }
    }
}
