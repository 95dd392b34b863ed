//! Apps and their shared secrets.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use setpiece_core::vault::Secret;
use setpiece_core::{AppId, Result, endpoint, names};
use setpiece_store::queue::LaneCounters;
use setpiece_store::{AppInfo, DEFAULT, NewDeployment};
use utoipa::ToSchema;

use super::audit;
use super::discovery::{Asker, discover};
use super::session::{Admin, Session};
use super::targets::{HeaderFields, check_max_concurrent, target, target_in_words};
use super::view::Time;

/// A customer's application.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct App {
    /// The name that callers use.
    pub name: String,
    /// The snapshot that requests use unless they name another.
    pub active_snapshot: String,
    /// The snapshot that is being prepared to replace the active one.
    pub pending_snapshot: Option<String>,
    /// The cap on live instances.
    pub max_live: Option<i32>,
    /// When it was added.
    pub created_at: Time,
}

/// An app to add, with its first deployment.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewApp {
    /// The name that callers will use.
    pub name: String,
    /// The SDK endpoint of the deployment `default`.
    pub url: String,
    /// The secret that the endpoint checks signatures with.
    #[schema(value_type = String)]
    pub secret: Secret,
    /// Custom headers for each call to that deployment.
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub headers: HeaderFields,
    /// How many calls that deployment may get at once.
    pub max_concurrent: Option<i32>,
    /// The cap on live instances.
    pub max_live: Option<i32>,
}

/// An app's limits.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AppLimits {
    /// The cap on live instances. Null lifts it.
    pub max_live: Option<i32>,
}

/// An app's next shared secret.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSecret {
    /// The secret that the endpoint checks signatures with.
    #[schema(value_type = String)]
    pub secret: Secret,
}

impl From<AppInfo> for App {
    fn from(info: AppInfo) -> Self {
        Self {
            name: info.name,
            active_snapshot: info.active_snapshot,
            pending_snapshot: info.pending_snapshot,
            max_live: info.max_live,
            created_at: info.created_at.into(),
        }
    }
}

/// Adds an app, if its endpoint answers `discover`.
pub async fn add(admin: &Admin, new: NewApp) -> Result<App> {
    names::check("an app's name", &new.name, names::slug)?;
    let target = target(&new.url, new.secret, new.headers)?;
    let mut first = NewDeployment::new(DEFAULT, target, check_max_concurrent(new.max_concurrent)?);
    let max_live = check_max_live(new.max_live)?;
    let store = admin.store();
    store.check_app_is_new(&new.name).await?;
    let (schema, calls) = discover(admin, &first.target, Asker::Person).await;
    first.schema = schema?;
    let detail = target_in_words(DEFAULT, &first.target);
    let deployment_id = store.add_app(&new.name, max_live, first).await?;
    audit::record(admin, "app.add", Some(&new.name), &detail).await;
    store.log_calls(deployment_id, calls).await;
    get(admin, &new.name).await
}

/// The apps that the caller may see, by name.
pub async fn list(session: &Session) -> Result<Vec<App>> {
    let apps = session.store().apps(session.scope()).await?;
    Ok(apps.into_iter().map(App::from).collect())
}

/// The same apps, each with the counters of its deployments added up.
pub async fn list_with_counters(session: &Session) -> Result<Vec<(App, LaneCounters)>> {
    let mut counters = HashMap::<AppId, LaneCounters>::default();
    for lane in session.store().lanes(session.scope()).await? {
        counters.entry(lane.app_id).or_default().add(lane.counters);
    }
    let mut apps = Vec::new();
    for info in session.store().apps(session.scope()).await? {
        let own = counters.remove(&info.id).unwrap_or_default();
        apps.push((info.into(), own));
    }
    Ok(apps)
}

/// The app with this name.
pub async fn get(session: &Session, name: &str) -> Result<App> {
    Ok(session.app(name).await?.info.clone().into())
}

/// Sets an app's cap on live instances.
pub async fn set_limits(admin: &Admin, name: &str, limits: AppLimits) -> Result<App> {
    let app = admin.app(name).await?;
    admin
        .store()
        .set_max_live(app.info.id, check_max_live(limits.max_live)?)
        .await?;
    let detail = match limits.max_live {
        Some(cap) => format!("at most {cap} live instances"),
        None => "no cap on live instances".to_owned(),
    };
    audit::record(admin, "app.set-limits", Some(name), &detail).await;
    get(admin, name).await
}

/// Replaces an app's shared secret.
pub async fn rotate_secret(admin: &Admin, name: &str, new: NewSecret) -> Result<App> {
    let app = admin.app(name).await?;
    admin
        .store()
        .rotate_secret(app.info.id, endpoint::check_secret(new.secret)?)
        .await?;
    audit::record(admin, "app.rotate-secret", Some(name), "").await;
    get(admin, name).await
}

/// Removes an app that has no live instance and no open leak.
pub async fn remove(admin: &Admin, name: &str) -> Result<App> {
    let app = admin.app(name).await?;
    admin.store().remove_app(&app.info).await?;
    audit::record(admin, "app.remove", Some(name), "").await;
    Ok(app.info.clone().into())
}

fn check_max_live(cap: Option<i32>) -> Result<Option<i32>> {
    if let Some(cap) = cap {
        names::check_range("`maxLive`", cap, 1, i32::MAX)?;
    }
    Ok(cap)
}
