//! A page's content, and the frame that is put around it on the way out.

use askama::Template;
use axum::body::Body;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use setpiece_queue::use_cases::Session;

use super::advice::{self, Advice};
use super::format;
use crate::problem::{Problem, Result};

pub const STYLE: &str = include_str!("../../assets/dashboard.css");
pub const SCRIPT: &str = concat!(
    include_str!("../../assets/live.js"),
    include_str!("../../assets/forms.js")
);

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Overview,
    Instances,
    Leaks,
    Apps,
    Tokens,
    Audit,
    None,
}

const MENU: [(Section, &str, &str); 6] = [
    (Section::Overview, "Overview", "/ui"),
    (Section::Instances, "Instances", "/ui/instances"),
    (Section::Leaks, "Leaks", "/ui/leaks"),
    (Section::Apps, "Apps", "/ui/apps"),
    (Section::Tokens, "Tokens", "/ui/tokens"),
    (Section::Audit, "Audit", "/ui/audit"),
];

#[derive(Clone)]
pub struct Page {
    section: Section,
    title: String,
    html: String,
}

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame<'a> {
    page: &'a Page,
    /// Absent unless someone is signed in.
    session: Option<&'a Session>,
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    problem: &'a Problem,
    advice: Advice,
}

impl Section {
    fn is_for_admins(self) -> bool {
        matches!(self, Self::Tokens | Self::Audit)
    }
}

impl Page {
    pub fn new(section: Section, title: &str, content: &impl Template) -> Result<Self> {
        let html = content.render().map_err(|error| {
            Problem::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "internal_error",
                error.to_string(),
            )
        })?;
        Ok(Self {
            section,
            title: title.into(),
            html,
        })
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        axum::Extension(self).into_response()
    }
}

/// Turns a `Page` or a `Problem` into a whole document. Any other response passes unchanged.
pub async fn frame(response: Response, session: Option<&Session>) -> Response {
    let (mut parts, body) = response.into_parts();
    let is_problem = parts
        .headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind == "application/problem+json");
    let page = match parts.extensions.remove::<Page>() {
        Some(page) => Some(page),
        None if is_problem => error_page(body).await,
        None => return Response::from_parts(parts, body),
    };
    let Some(html) = page.and_then(|page| {
        Frame {
            page: &page,
            session,
        }
        .render()
        .ok()
    }) else {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    parts.headers.remove(header::CONTENT_LENGTH);
    parts.headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("text/html; charset=utf-8"),
    );
    Response::from_parts(parts, html.into())
}

async fn error_page(body: Body) -> Option<Page> {
    let problem: Problem =
        serde_json::from_slice(&axum::body::to_bytes(body, usize::MAX).await.ok()?).ok()?;
    Page::new(
        Section::None,
        &problem.title,
        &ErrorPage {
            problem: &problem,
            advice: advice::about(&problem),
        },
    )
    .ok()
}
