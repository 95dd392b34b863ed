//! Signing in and out. Only this file reads the cookie, so it cannot authenticate an API route.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;
use setpiece_core::vault::{Cell, Sealed, Secret};
use uuid::Uuid;

use super::form::Form;
use super::page::{self, Page, Section};
use crate::Api;
use crate::access::{Session, bearer};
use crate::problem::Problem;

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
    match Session::open(&api, token.as_deref()).await {
        Ok(session) => {
            parts.extensions.insert(session.clone());
            page::frame(
                next.run(Request::from_parts(parts, body)).await,
                Some(&session),
            )
            .await
        }
        Err(problem) => {
            let wanted = parts
                .uri
                .path_and_query()
                .filter(|_| parts.method == Method::GET);
            refuse(
                problem,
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
    Form(given): Form<Credentials>,
) -> Response {
    let token = given.token.expose().trim();
    if let Err(problem) = Session::open(&api, Some(token)).await {
        return refuse(problem, &given.next, true);
    }
    let sealed =
        BASE64_URL_SAFE_NO_PAD.encode(api.queue.store.vault.seal(cookie_cell(), token.as_bytes()));
    let is_own_page = ["/ui/", "/?"]
        .iter()
        .any(|start| given.next.starts_with(start))
        && given.next.bytes().all(|byte| byte.is_ascii_graphic());
    (
        set_cookie(&sealed, &headers),
        Redirect::to(if is_own_page { &given.next } else { "/" }),
    )
        .into_response()
}

pub async fn sign_out(headers: HeaderMap) -> impl IntoResponse {
    (set_cookie("; Max-Age=0", &headers), Redirect::to("/"))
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
    let lines = headers
        .get_all(header::COOKIE)
        .iter()
        .map(|line| String::from_utf8_lossy(line.as_bytes()));
    let cookies = lines.collect::<Vec<_>>().join(";");
    cookies.split(';').find_map(|cookie| {
        let sealed = BASE64_URL_SAFE_NO_PAD
            .decode(cookie.trim().strip_prefix(COOKIE)?.strip_prefix('=')?)
            .ok()?;
        String::from_utf8(api.queue.store.vault.open(cookie_cell(), &sealed).ok()?).ok()
    })
}

fn set_cookie(value: &str, request: &HeaderMap) -> [(header::HeaderName, String); 1] {
    let scheme = request
        .get("x-forwarded-proto")
        .and_then(|schemes| schemes.to_str().ok()?.split(',').next());
    let secure = if scheme.is_some_and(|scheme| scheme.trim().eq_ignore_ascii_case("https")) {
        "; Secure"
    } else {
        ""
    };
    [(
        header::SET_COOKIE,
        format!("{COOKIE}={value}; Path=/; HttpOnly; SameSite=Strict{secure}"),
    )]
}
