//! Connecting an app's CI: a token, and a command and workflows to paste.

use askama::Template;
use axum::Extension;
use axum::http::HeaderMap;
use setpiece_queue::use_cases::tokens::{self, Role, Token};
use setpiece_queue::use_cases::{Session, deployments, recipes};

use super::apps::usual_deployment;
use super::form::{Form, header_text, is_https};
use super::format;
use super::page::{Page, Section};
use super::snippets::Snippets;
use super::tokens::{Terms, in_order};
use crate::extract::Path;
use crate::problem::Result;

#[derive(Template)]
#[template(path = "connect.html")]
struct Connect {
    app: String,
    is_admin: bool,
    /// The token that has just been made.
    made: Option<Token>,
    tokens: Vec<Token>,
    /// Absent until the app has a scenario and a deployment.
    snippets: Option<Snippets>,
}

pub async fn show(
    Extension(session): Extension<Session>,
    Path(app): Path<String>,
    headers: HeaderMap,
) -> Result<Page> {
    page(session, app, &headers, None).await
}

pub async fn make_token(
    Extension(session): Extension<Session>,
    Path(app): Path<String>,
    headers: HeaderMap,
    Form(mut terms): Form<Terms>,
) -> Result<Page> {
    terms.role = Role::Ci;
    terms.app = Some(app.clone());
    let made = tokens::create(&session.clone().admin()?, terms.into()).await?;
    page(session, app, &headers, Some(made)).await
}

async fn page(
    session: Session,
    app: String,
    headers: &HeaderMap,
    made: Option<Token>,
) -> Result<Page> {
    let scenarios = recipes::list_scenarios(&session, &app, None).await?;
    let deployments = deployments::list(&session, &app).await?;
    let mut snippets = None;
    if let Some(scenario) = scenarios.into_iter().find(|scenario| !scenario.disabled)
        && let Some(deployment) = usual_deployment(&deployments)
    {
        snippets = Some(Snippets {
            server: server_address(headers),
            token: made.as_ref().and_then(|made| made.token.clone()),
            app: app.clone(),
            deployment: deployment.name.clone(),
            scenario: scenario.name,
        });
    }
    let is_admin = session.is_admin();
    let mut tokens = Vec::new();
    if let Ok(admin) = session.admin() {
        tokens = in_order(&admin).await?;
        tokens.retain(|token| token.app.as_ref() == Some(&app));
    }
    let title = format!("Connect CI to {app}");
    let connect = Connect {
        app,
        is_admin,
        made,
        tokens,
        snippets,
    };
    Page::new(Section::Apps, &title, &connect)
}

/// A proxy may have replaced the host, so the script corrects this by the browser's own address.
fn server_address(headers: &HeaderMap) -> String {
    let scheme = if is_https(headers) { "https" } else { "http" };
    let host = header_text(headers, "host").unwrap_or("localhost");
    format!("{scheme}://{host}")
}
