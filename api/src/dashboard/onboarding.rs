//! Adding an app.

use askama::Template;
use axum::Extension;
use axum::response::Redirect;
use serde::Deserialize;
use setpiece_core::vault::Secret;
use setpiece_queue::use_cases::Session;
use setpiece_queue::use_cases::apps::{self, NewApp};
use setpiece_queue::use_cases::deployments::{HeaderFields, parse_headers};

use super::advice::promptly;
use super::form::Form;
use super::page::{Page, Section};
use crate::problem::Result;

#[derive(Template)]
#[template(path = "onboarding.html")]
struct Blank;

#[derive(Deserialize)]
pub struct Endpoint {
    name: String,
    url: String,
    secret: Secret,
    #[serde(default)]
    headers: String,
}

pub async fn start(Extension(session): Extension<Session>) -> Result<Page> {
    session.admin()?;
    Page::new(Section::Apps, "Add an app", &Blank)
}

pub async fn add_app(
    Extension(session): Extension<Session>,
    Form(given): Form<Endpoint>,
) -> Result<Redirect> {
    let admin = session.admin()?;
    let new = NewApp {
        name: given.name.trim().to_owned(),
        url: given.url.trim().to_owned(),
        secret: given.secret,
        headers: headers_in(&given.headers)?,
        max_concurrent: None,
        max_live: None,
    };
    let app = promptly(apps::add(&admin, new)).await?;
    Ok(Redirect::to(&format!("/ui/apps/{}/setup", app.name)))
}

pub fn headers_in(text: &str) -> Result<HeaderFields> {
    Ok(parse_headers(
        text.lines().filter(|line| !line.trim().is_empty()),
    )?)
}
