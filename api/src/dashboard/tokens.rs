//! Making, listing and revoking tokens.

use askama::Template;
use axum::Extension;
use axum::http::HeaderMap;
use axum::response::Redirect;
use serde::Deserialize;
use setpiece_queue::use_cases::apps::{self, App};
use setpiece_queue::use_cases::tokens::{self, NewToken, Role, Token};
use setpiece_queue::use_cases::{Admin, Session};
use uuid::Uuid;

use super::form::{Form, back};
use super::format;
use super::page::{Page, Section};
use crate::extract::Path;
use crate::problem::Result;

const SECONDS_A_DAY: u64 = 24 * 3_600;

#[derive(Template)]
#[template(path = "tokens.html")]
struct List {
    tokens: Vec<Token>,
    apps: Vec<App>,
    /// The token that has just been made.
    made: Option<Token>,
}

#[derive(Deserialize)]
pub struct Terms {
    pub role: Role,
    pub app: Option<String>,
    name: Option<String>,
    days: Option<u32>,
    #[serde(default)]
    uploads_to_active: bool,
}

impl From<Terms> for NewToken {
    fn from(terms: Terms) -> Self {
        Self {
            role: terms.role,
            app: terms.app,
            name: terms.name,
            expires_in_seconds: terms.days.map(|days| u64::from(days) * SECONDS_A_DAY),
            uploads_to_active: (terms.role == Role::Ci).then_some(terms.uploads_to_active),
        }
    }
}

pub async fn list(Extension(session): Extension<Session>) -> Result<Page> {
    page(&session.admin()?, None).await
}

pub async fn create(
    Extension(session): Extension<Session>,
    Form(terms): Form<Terms>,
) -> Result<Page> {
    let admin = session.admin()?;
    let made = tokens::create(&admin, terms.into()).await?;
    page(&admin, Some(made)).await
}

pub async fn revoke(
    Extension(session): Extension<Session>,
    Path(id): Path<Uuid>,
    headers: HeaderMap,
) -> Result<Redirect> {
    tokens::revoke(&session.admin()?, id).await?;
    Ok(back(&headers, "/ui/tokens"))
}

/// All tokens, newest first, with the revoked ones last.
pub async fn in_order(admin: &Admin) -> Result<Vec<Token>> {
    let mut tokens = tokens::list(admin).await?;
    tokens.reverse();
    tokens.sort_by_key(|token| token.revoked_at.is_some());
    Ok(tokens)
}

async fn page(admin: &Admin, made: Option<Token>) -> Result<Page> {
    let list = List {
        tokens: in_order(admin).await?,
        apps: apps::list(admin).await?,
        made,
    };
    Page::new(Section::Tokens, "Tokens", &list)
}
