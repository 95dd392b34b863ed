//! Signing in and out. Only this file reads the cookie, so it cannot authenticate an API route.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use cookie::{Cookie, SameSite};
use serde::Deserialize;
use setpiece_core::vault::{Cell, Sealed, Secret};
use setpiece_queue::use_cases::Session;
use uuid::Uuid;

use super::form::AnonymousForm;
use super::page::{self, Page, Section};
use crate::access::bearer;
use crate::problem::Problem;
use crate::state::Api;

const COOKIE: &str = "setpiece_session";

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
    let token = bearer(&parts)
        .map(str::to_owned)
        .or_else(|| token_in_cookie(&api, &parts.headers));
    match Session::open(&api.service, token.as_deref()).await {
        Ok(session) => {
            parts.extensions.insert(session.clone());
            page::frame(
                next.run(Request::from_parts(parts, body)).await,
                Some(&session),
            )
            .await
        }
        Err(error) => {
            let wanted = parts
                .uri
                .path_and_query()
                .filter(|_| parts.method == Method::GET);
            refuse(
                error.into(),
                wanted.map_or("/", |wanted| wanted.as_str()),
                token.is_some(),
            )
        }
    }
}

pub async fn show() -> Response {
    ask_for_token("/", None)
}

pub async fn sign_in(
    State(api): State<Arc<Api>>,
    headers: HeaderMap,
    AnonymousForm(given): AnonymousForm<Credentials>,
) -> Response {
    let token = given.token.expose().trim();
    if let Err(error) = Session::open(&api.service, Some(token)).await {
        return refuse(error.into(), &given.next, true);
    }
    let sealed = BASE64_URL_SAFE_NO_PAD.encode(
        api.service
            .queue
            .store
            .vault
            .seal(cookie_cell(), token.as_bytes()),
    );
    let next = if is_own_page(&given.next) {
        &given.next
    } else {
        "/"
    };
    (set(session_cookie(sealed, &headers)), Redirect::to(next)).into_response()
}

pub async fn sign_out(headers: HeaderMap) -> impl IntoResponse {
    let mut cookie = session_cookie(String::new(), &headers);
    cookie.set_max_age(cookie::time::Duration::ZERO);
    (set(cookie), Redirect::to("/"))
}

/// A link must not be able to send someone who signs in to another site.
fn is_own_page(path: &str) -> bool {
    (path.starts_with("/ui/") || path.starts_with("/?"))
        && path.bytes().all(|byte| byte.is_ascii_graphic())
}

fn refuse(problem: Problem, next: &str, had_token: bool) -> Response {
    if problem.status() == StatusCode::UNAUTHORIZED {
        ask_for_token(
            next,
            had_token.then_some("That token is unknown or revoked."),
        )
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

/// The token is sealed because browsers send a cookie to every port of a host.
fn cookie_cell() -> Cell {
    Sealed("dashboard.cookie").of(Uuid::nil())
}

fn token_in_cookie(api: &Api, headers: &HeaderMap) -> Option<String> {
    for line in headers.get_all(header::COOKIE) {
        for cookie in Cookie::split_parse(String::from_utf8_lossy(line.as_bytes())).flatten() {
            if cookie.name() == COOKIE
                && let Some(token) = open_cookie(api, cookie.value())
            {
                return Some(token);
            }
        }
    }
    None
}

fn open_cookie(api: &Api, value: &str) -> Option<String> {
    let sealed = BASE64_URL_SAFE_NO_PAD.decode(value).ok()?;
    let token = api
        .service
        .queue
        .store
        .vault
        .open(cookie_cell(), &sealed)
        .ok()?;
    String::from_utf8(token).ok()
}

fn session_cookie(value: String, request: &HeaderMap) -> Cookie<'static> {
    let schemes = request
        .get("x-forwarded-proto")
        .and_then(|schemes| schemes.to_str().ok());
    let first_scheme = schemes
        .unwrap_or_default()
        .split(',')
        .next()
        .unwrap_or_default();
    Cookie::build((COOKIE, value))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Strict)
        .secure(first_scheme.trim().eq_ignore_ascii_case("https"))
        .build()
}

fn set(cookie: Cookie) -> [(header::HeaderName, String); 1] {
    [(header::SET_COOKIE, cookie.to_string())]
}
