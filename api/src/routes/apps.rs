//! Apps and their shared secrets.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use setpiece_core::store::NewDeployment;
use setpiece_core::store::catalog::DEFAULT;
use setpiece_core::store::entity::app;
use setpiece_core::vault::Secret;
use setpiece_core::{endpoint, limits, names};
use utoipa::ToSchema;

use crate::access::{Admin, Session};
use crate::extract::{Body, Path};
use crate::onboarding::{self, Asker, HeaderFields};
use crate::problem::Result;
use crate::view::Time;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct App {
    pub name: String,
    pub active_snapshot: String,
    pub pending_snapshot: Option<String>,
    /// The cap on live instances.
    pub max_live: Option<i32>,
    pub created_at: Time,
}

impl From<&app::Model> for App {
    fn from(row: &app::Model) -> Self {
        let app::Model {
            name,
            active_snapshot,
            pending_snapshot,
            max_live,
            created_at,
            ..
        } = row.clone();
        Self {
            name,
            active_snapshot,
            pending_snapshot,
            max_live,
            created_at: created_at.into(),
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewApp {
    pub name: String,
    /// The SDK endpoint of the deployment `default`.
    pub url: String,
    #[schema(value_type = String)]
    pub secret: Secret,
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub headers: HeaderFields,
    pub max_concurrent: Option<i32>,
    pub max_live: Option<i32>,
}

pub fn check_max_concurrent(limit: Option<i32>) -> Result<Option<i32>> {
    Ok(limit
        .map(|limit| names::check_range("`maxConcurrent`", limit, 1, limits::MAX_CONCURRENT))
        .transpose()?)
}

fn check_max_live(cap: Option<i32>) -> Result<Option<i32>> {
    Ok(cap
        .map(|cap| names::check_range("`maxLive`", cap, 1, i32::MAX))
        .transpose()?)
}

pub async fn shown(session: &Session, name: &str) -> Result<Json<App>> {
    Ok(Json(App::from(&session.app(name).await?.row)))
}

/// Add an app, if its endpoint answers `discover`
#[utoipa::path(post, path = "/v1/apps", tag = "apps", request_body = NewApp, responses((status = 201, description = "The app", body = App)))]
pub async fn add_app(
    Admin(session): Admin,
    Body(new): Body<NewApp>,
) -> Result<(StatusCode, Json<App>)> {
    names::check("an app's name", &new.name, names::slug)?;
    let mut first = NewDeployment::new(
        DEFAULT,
        onboarding::target(&new.url, new.secret, new.headers)?,
        check_max_concurrent(new.max_concurrent)?,
    );
    let max_live = check_max_live(new.max_live)?;
    session.store().check_app_is_new(&new.name).await?;
    let mut calls = Vec::new();
    first.schema = session
        .discover(&first.target, Asker::Person, &mut calls)
        .await?;
    session
        .log_calls(
            session.store().add_app(&new.name, max_live, first).await?,
            &calls,
        )
        .await;
    Ok((StatusCode::CREATED, shown(&session, &new.name).await?))
}

/// List apps
#[utoipa::path(get, path = "/v1/apps", tag = "apps", responses((status = 200, description = "For a CI token, its own app", body = Vec<App>)))]
pub async fn list_apps(session: Session) -> Result<Json<Vec<App>>> {
    Ok(Json(
        session
            .store()
            .apps()
            .await?
            .iter()
            .filter(|app| session.may_see(app.id))
            .map(App::from)
            .collect(),
    ))
}

/// Get an app
#[utoipa::path(get, path = "/v1/apps/{app}", tag = "apps", params(("app" = String, Path)), responses((status = 200, description = "The app", body = App)))]
pub async fn get_app(session: Session, Path(name): Path<String>) -> Result<Json<App>> {
    shown(&session, &name).await
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AppLimits {
    /// Null lifts the cap.
    pub max_live: Option<i32>,
}

/// Set an app's cap on live instances
#[utoipa::path(put, path = "/v1/apps/{app}/limits", tag = "apps", params(("app" = String, Path)), request_body = AppLimits,
    responses((status = 200, description = "The app", body = App)))]
pub async fn set_limits(
    Admin(session): Admin,
    Path(name): Path<String>,
    Body(limits): Body<AppLimits>,
) -> Result<Json<App>> {
    session
        .store()
        .set_max_live(
            session.app(&name).await?.row.id,
            check_max_live(limits.max_live)?,
        )
        .await?;
    shown(&session, &name).await
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSecret {
    #[schema(value_type = String)]
    pub secret: Secret,
}

/// Replace an app's shared secret
#[utoipa::path(put, path = "/v1/apps/{app}/secret", tag = "apps", params(("app" = String, Path)), request_body = NewSecret,
    responses((status = 200, description = "The app", body = App)))]
pub async fn rotate_secret(
    Admin(session): Admin,
    Path(name): Path<String>,
    Body(new): Body<NewSecret>,
) -> Result<Json<App>> {
    session
        .store()
        .rotate_secret(
            session.app(&name).await?.row.id,
            endpoint::check_secret(new.secret)?,
        )
        .await?;
    shown(&session, &name).await
}

/// Remove an app that has no live instance and no open leak
#[utoipa::path(delete, path = "/v1/apps/{app}", tag = "apps", params(("app" = String, Path)), responses((status = 200, description = "The app that was removed", body = App)))]
pub async fn remove_app(Admin(session): Admin, Path(name): Path<String>) -> Result<Json<App>> {
    let app = session.app(&name).await?;
    session.store().remove_app(&app.row).await?;
    Ok(Json(App::from(&app.row)))
}
