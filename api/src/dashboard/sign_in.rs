//! Signing in and out. Only this file reads the cookie, so it cannot authenticate an API route.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use cookie::{Cookie, SameSite};
use serde::Deserialize;
use setpiece_core::vault::Secret;
use setpiece_queue::use_cases::Session;
use setpiece_queue::use_cases::sign_ins::{self, Purpose};

use super::form::{AnonymousForm, header_text, is_https, is_own_page};
use super::format;
use super::page::{self, Page, Section};
use crate::access::bearer;
use crate::problem::{Problem, Result};
use crate::state::Api;

const COOKIE: &str = "setpiece_sign_in";
/// Browsers send a cookie to every port of a host, so it is kept to the dashboard's own paths.
const HOME: &str = "/ui";
/// The script sends this with each form. Unlike a cookie, it never reaches another port.
const BROWSER_KEY: &str = "x-setpiece-browser-key";

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    next: &'a str,
    refusal: Option<&'a str>,
}

#[derive(Deserialize)]
pub struct Credentials {
    token: Secret,
    #[serde(default)]
    next: String,
}

/// Hands the pages behind it a `Session`, and answers with the form if there is none.
pub async fn require(State(api): State<Arc<Api>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let mut wanted = HOME;
    if parts.method == Method::GET {
        wanted = parts.uri.path_and_query().map_or(HOME, |it| it.as_str());
    }
    let session = match session_of(&api, &parts).await {
        Ok(Some(session)) => session,
        // The cookie is not sent to `/`, so a person who is signed in ends up here too.
        Ok(None) if parts.uri.path() == "/" => {
            return Redirect::to(&wanted.replacen('/', HOME, 1)).into_response();
        }
        Ok(None) => return ask_for_token(wanted, None),
        Err(problem) => return refuse(problem, wanted),
    };
    let response = match session.refuse_read_only() {
        Err(error) if !parts.method.is_safe() => Problem::from(error).into_response(),
        _ => {
            parts.extensions.insert(session.clone());
            next.run(Request::from_parts(parts, body)).await
        }
    };
    page::frame(response, Some(&session)).await
}

async fn session_of(api: &Api, parts: &Parts) -> Result<Option<Session>> {
    if let Some(token) = bearer(parts) {
        return Ok(Some(Session::open(&api.service, Some(token)).await?));
    }
    let Some(cookie) = cookie_in(&parts.headers) else {
        return Ok(None);
    };
    let purpose = if parts.method.is_safe() {
        Purpose::Look
    } else {
        let browser_key = header_text(&parts.headers, BROWSER_KEY);
        Purpose::Change { browser_key }
    };
    Ok(Some(
        sign_ins::resume(&api.service, &cookie, purpose).await?,
    ))
}

pub async fn show() -> Response {
    ask_for_token(HOME, None)
}

pub async fn sign_in(
    State(api): State<Arc<Api>>,
    headers: HeaderMap,
    AnonymousForm(given): AnonymousForm<Credentials>,
) -> Response {
    let browser_key = header_text(&headers, BROWSER_KEY);
    let value = match sign_ins::start(&api.service, given.token.expose(), browser_key).await {
        Ok(value) => value,
        Err(error) => return refuse(error.into(), &given.next),
    };
    let next = if is_own_page(&given.next) {
        &given.next
    } else {
        HOME
    };
    (set(cookie(value.expose(), &headers)), Redirect::to(next)).into_response()
}

pub async fn sign_out(State(api): State<Arc<Api>>, headers: HeaderMap) -> Result<Response> {
    if let Some(value) = cookie_in(&headers) {
        sign_ins::end(&api.service, &value).await?;
    }
    let mut removal = cookie("", &headers);
    removal.set_max_age(cookie::time::Duration::ZERO);
    Ok((set(removal), Redirect::to(HOME)).into_response())
}

fn refuse(problem: Problem, next: &str) -> Response {
    if problem.status() == StatusCode::UNAUTHORIZED {
        ask_for_token(next, Some(&problem.detail))
    } else {
        problem.into_response()
    }
}

fn ask_for_token(next: &str, refusal: Option<&str>) -> Response {
    let page = Page::new(Section::None, "Sign in", &SignIn { next, refusal });
    (
        StatusCode::UNAUTHORIZED,
        [(header::WWW_AUTHENTICATE, "Bearer")],
        page,
    )
        .into_response()
}

fn cookie_in(headers: &HeaderMap) -> Option<String> {
    for line in headers.get_all(header::COOKIE) {
        for cookie in Cookie::split_parse(String::from_utf8_lossy(line.as_bytes())).flatten() {
            if cookie.name() == COOKIE {
                return Some(cookie.value().to_owned());
            }
        }
    }
    None
}

fn cookie<'a>(value: &'a str, request: &HeaderMap) -> Cookie<'a> {
    Cookie::build((COOKIE, value))
        .path(HOME)
        .http_only(true)
        .same_site(SameSite::Strict)
        .secure(is_https(request))
        .build()
}

fn set(cookie: Cookie) -> [(header::HeaderName, String); 1] {
    [(header::SET_COOKIE, cookie.to_string())]
}
