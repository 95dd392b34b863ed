//! An app's deployments.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use setpiece_core::queue::Goal;
use setpiece_core::sdk::Schema;
use setpiece_core::store::instances::Selection;
use setpiece_core::store::{NewDeployment, catalog};
use setpiece_core::{endpoint, names};
use utoipa::ToSchema;

use super::apps::check_max_concurrent;
use super::instances::Call;
use crate::access::{Admin, Session};
use crate::extract::{Body, Path, Query, Waiting};
use crate::onboarding::{self, Asker, HeaderFields};
use crate::problem::Result;
use crate::view::Time;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Deployment {
    pub name: String,
    /// With its query masked.
    pub url: String,
    /// The names of its custom headers.
    pub headers: Vec<String>,
    pub max_concurrent: i32,
    /// Made by a request that named a URL. It ages out when it is not used.
    pub preview: bool,
    /// It takes no more ups, and is removed once its instances are torn down.
    pub closed: bool,
    pub created_at: Time,
}

impl From<&catalog::Deployment> for Deployment {
    fn from(deployment: &catalog::Deployment) -> Self {
        let (row, target) = (&deployment.row, deployment.endpoint.current());
        Self {
            name: row.name.clone(),
            url: endpoint::shown(&target.url),
            headers: target.headers.names(),
            max_concurrent: row.max_concurrent,
            preview: row.preview,
            closed: row.closed_at.is_some(),
            created_at: row.created_at.into(),
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DeploymentSettings {
    pub name: String,
    pub url: String,
    /// They replace the present ones.
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub headers: HeaderFields,
    pub max_concurrent: Option<i32>,
}

/// Add a deployment, or change the one of that name, if it answers `discover`
#[utoipa::path(post, path = "/v1/apps/{app}/deployments", tag = "deployments", params(("app" = String, Path)), request_body = DeploymentSettings,
    responses((status = 201, description = "The deployment", body = Deployment)))]
pub async fn add_deployment(
    Admin(session): Admin,
    Path(app): Path<String>,
    Body(new): Body<DeploymentSettings>,
) -> Result<(StatusCode, Json<Deployment>)> {
    names::check("a deployment's name", &new.name, names::slug)?;
    let app = session.app(&app).await?;
    let new = NewDeployment::new(
        &new.name,
        onboarding::target(&new.url, app.secret.clone(), new.headers)?,
        check_max_concurrent(new.max_concurrent)?,
    );
    let (_, deployment) = session.save_deployment(&app, new, Asker::Person).await?;
    Ok((StatusCode::CREATED, Json(Deployment::from(&*deployment))))
}

/// List an app's deployments
#[utoipa::path(get, path = "/v1/apps/{app}/deployments", tag = "deployments", params(("app" = String, Path)),
    responses((status = 200, description = "Oldest first", body = Vec<Deployment>)))]
pub async fn list_deployments(
    session: Session,
    Path(app): Path<String>,
) -> Result<Json<Vec<Deployment>>> {
    Ok(Json(
        session
            .app(&app)
            .await?
            .deployments
            .iter()
            .map(|deployment| Deployment::from(&**deployment))
            .collect(),
    ))
}

/// Tear down a deployment's instances, then remove it
#[utoipa::path(delete, path = "/v1/apps/{app}/deployments/{name}", tag = "deployments", params(("app" = String, Path), ("name" = String, Path), Waiting),
    responses((status = 200, description = "Removed", body = Deployment), (status = 202, description = "Closed. A sweep removes it once the teardowns have ended", body = Deployment)))]
pub async fn remove_deployment(
    Admin(session): Admin,
    Path((app, name)): Path<(String, String)>,
    Query(waiting): Query<Waiting>,
) -> Result<(StatusCode, Json<Deployment>)> {
    let (app, wait) = (session.app(&app).await?, waiting.until(Goal::Settled)?);
    let deployment = app.deployment(&name)?;
    session.store().close_deployment(&deployment.row).await?;
    session
        .tear_down(Selection::open().deployment(Some(deployment.row.id)), wait)
        .await?;
    let status = if session.store().remove_deployment(&deployment.row).await? {
        StatusCode::OK
    } else {
        StatusCode::ACCEPTED
    };
    Ok((
        status,
        Json(Deployment {
            closed: true,
            ..Deployment::from(&**deployment)
        }),
    ))
}

/// Ask a deployment which models it knows
#[utoipa::path(post, path = "/v1/apps/{app}/deployments/{name}/discover", tag = "deployments", params(("app" = String, Path), ("name" = String, Path)),
    responses((status = 200, description = "What it answered", body = Schema)))]
pub async fn discover(
    session: Session,
    Path((app, name)): Path<(String, String)>,
) -> Result<Json<Schema>> {
    session
        .rediscover(session.app(&app).await?.deployment(&name)?)
        .await
        .map(Json)
}

/// List a deployment's calls that belong to no instance
#[utoipa::path(get, path = "/v1/apps/{app}/deployments/{name}/calls", tag = "deployments", params(("app" = String, Path), ("name" = String, Path)),
    responses((status = 200, description = "The last 200 calls, oldest first", body = Vec<Call>)))]
pub async fn deployment_calls(
    session: Session,
    Path((app, name)): Path<(String, String)>,
) -> Result<Json<Vec<Call>>> {
    Ok(Json(
        session
            .store()
            .calls(session.app(&app).await?.deployment(&name)?, None)
            .await?
            .into_iter()
            .map(Call::from)
            .collect(),
    ))
}
