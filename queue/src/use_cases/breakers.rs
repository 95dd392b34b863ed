//! Breakers, which keep a recipe that fails halfway from leaving rows again and again.

use serde::{Deserialize, Serialize};
use setpiece_core::Result;
use setpiece_store::App;
use utoipa::{IntoParams, ToSchema};

use super::audit;
use super::session::{Admin, Session};
use super::view::Time;

/// A recipe whose ups fail unsent at a deployment, because the last ones failed alike.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Breaker {
    /// The deployment's name.
    pub deployment: String,
    /// The scenario's name.
    pub scenario: String,
    /// How many ups in a row have failed.
    pub failures: i32,
    /// The `cause` of their leaks.
    pub cause: String,
    /// Why the last one failed.
    pub message: String,
    /// When an `up` is sent again.
    pub open_until: Time,
}

/// Which of an app's breakers to reset. By default, all.
#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct BreakerFilter {
    /// Only this deployment's.
    pub deployment: Option<String>,
    /// Only those of this scenario.
    pub scenario: Option<String>,
}

/// An app's open breakers.
pub async fn list(session: &Session, app: &str) -> Result<Vec<Breaker>> {
    Ok(open_in(session, &*session.app(app).await?))
}

/// The open breakers of every app that the caller may see, each with its app's name.
pub async fn list_all(session: &Session) -> Result<Vec<(String, Breaker)>> {
    let mut all = Vec::new();
    for app in session.store().apps_with_open_breakers().await? {
        if session.may_see(app.info.id) {
            for breaker in open_in(session, &app) {
                all.push((app.info.name.clone(), breaker));
            }
        }
    }
    Ok(all)
}

/// Closes breakers. Returns those of them that were open.
pub async fn reset(admin: &Admin, app: &str, which: &BreakerFilter) -> Result<Vec<Breaker>> {
    let app = admin.app(app).await?;
    let mut closed = open_in(admin, &app);
    let mut deployment_id = None;
    if let Some(name) = &which.deployment {
        deployment_id = Some(app.deployment(name)?.id);
        closed.retain(|breaker| breaker.deployment == *name);
    }
    if let Some(name) = &which.scenario {
        closed.retain(|breaker| breaker.scenario == *name);
    }
    let store = admin.store();
    store
        .reset_breakers(app.info.id, deployment_id, which.scenario.as_deref())
        .await?;
    let detail = format!(
        "scenario {} at deployment {}",
        which.scenario.as_deref().unwrap_or("(any)"),
        which.deployment.as_deref().unwrap_or("(any)")
    );
    audit::record(admin, "breaker.reset", Some(&app.info.name), &detail).await;
    Ok(closed)
}

fn open_in(session: &Session, app: &App) -> Vec<Breaker> {
    let mut open = Vec::new();
    for breaker in app.open_breakers(session.store().now()) {
        if let Some(deployment) = app.deployment_by_id(breaker.deployment_id) {
            open.push(Breaker {
                deployment: deployment.name.clone(),
                scenario: breaker.scenario.clone(),
                failures: breaker.failures,
                cause: breaker.cause.clone(),
                message: breaker.message.clone(),
                open_until: breaker.open_until.into(),
            });
        }
    }
    open
}
