//! An app's deployments.

use serde::{Deserialize, Serialize};
use setpiece_core::endpoint;
use setpiece_core::lifecycle::{Event, Fault};
use setpiece_core::sdk::Schema;
use setpiece_core::{Result, names};
use setpiece_store::{NewDeployment, Removal, Selection};
use utoipa::ToSchema;

use super::audit;
use super::discovery::{self, Asker};
use super::session::{Admin, Session};
pub use super::targets::{HeaderFields, parse_headers};
use super::targets::{check_max_concurrent, target, target_in_words};
use super::teardown::tear_down_selected;
use super::view::Time;
use crate::command::Wait;

/// One running copy of an app.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Deployment {
    /// The name that callers use.
    pub name: String,
    /// Its SDK endpoint, with the query masked.
    pub url: String,
    /// The names of its custom headers.
    pub headers: Vec<String>,
    /// How many calls it may get at once.
    pub max_concurrent: i32,
    /// Made by a request that named a URL. It ages out when it is not used.
    pub preview: bool,
    /// It takes no more ups, and is removed once its instances are torn down.
    pub closed: bool,
    /// When it was added.
    pub created_at: Time,
}

/// A deployment to add, or the new settings of the one with this name.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DeploymentSettings {
    /// The name that callers use.
    pub name: String,
    /// Its SDK endpoint.
    pub url: String,
    /// Custom headers for each call. They replace the present ones.
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub headers: HeaderFields,
    /// How many calls it may get at once.
    pub max_concurrent: Option<i32>,
}

impl From<&setpiece_store::Deployment> for Deployment {
    fn from(deployment: &setpiece_store::Deployment) -> Self {
        let target = deployment.endpoint.current();
        Self {
            name: deployment.name.clone(),
            url: endpoint::shown(&target.url),
            headers: target.headers.names(),
            max_concurrent: deployment.max_concurrent,
            preview: deployment.preview,
            closed: deployment.closed,
            created_at: deployment.created_at.into(),
        }
    }
}

/// Adds a deployment, or changes the one of that name, if it answers `discover`.
pub async fn add(
    admin: &Admin,
    app_name: &str,
    settings: DeploymentSettings,
) -> Result<Deployment> {
    names::check("a deployment's name", &settings.name, names::slug)?;
    let app = admin.app(app_name).await?;
    let target = target(&settings.url, app.secret.clone(), settings.headers)?;
    let new = NewDeployment::new(
        &settings.name,
        target,
        check_max_concurrent(settings.max_concurrent)?,
    );
    let detail = target_in_words(&settings.name, &new.target);
    discovery::save_deployment(admin, &app, new, Asker::Person).await?;
    audit::record(admin, "deployment.set", Some(app_name), &detail).await;
    let changed = admin.app(app_name).await?;
    Ok(changed.deployment(&settings.name)?.as_ref().into())
}

/// For a form, which cannot show a deployment's query or its headers' values. A URL that is as it
/// was shown gets its query back, and with `keep_headers` the present headers are added.
pub async fn fill_in_hidden(
    admin: &Admin,
    app: &str,
    settings: &mut DeploymentSettings,
    keep_headers: bool,
) -> Result<()> {
    let app = admin.app(app).await?;
    let Ok(present) = app.deployment(&settings.name) else {
        return Ok(());
    };
    let target = present.endpoint.current();
    if settings.url == endpoint::shown(&target.url) {
        settings.url = target.url.to_string();
    }
    if keep_headers {
        for (name, value) in target
            .headers
            .names()
            .into_iter()
            .zip(target.headers.values())
        {
            let name = name.to_ascii_lowercase();
            settings.headers.entry(name).or_insert_with(|| value.into());
        }
    }
    Ok(())
}

/// An app's deployments, oldest first.
pub async fn list(session: &Session, app: &str) -> Result<Vec<Deployment>> {
    let app = session.app(app).await?;
    Ok(app
        .deployments
        .iter()
        .map(|deployment| deployment.as_ref().into())
        .collect())
}

/// Closes a deployment and tears its instances down. It is removed if they are gone in time.
pub async fn remove(
    admin: &Admin,
    app: &str,
    name: &str,
    wait: Wait,
) -> Result<(Deployment, Removal)> {
    let app = admin.app(app).await?;
    let deployment = app.deployment(name)?;
    admin
        .store()
        .close_deployment(app.info.id, deployment.id)
        .await?;
    audit::record(admin, "deployment.remove", Some(&app.info.name), name).await;
    tear_down_selected(
        admin,
        Selection::open().deployment(Some(deployment.id)),
        wait,
    )
    .await?;
    let removal = admin
        .store()
        .remove_deployment(app.info.id, deployment.id)
        .await?;
    Ok((
        Deployment {
            closed: true,
            ..deployment.as_ref().into()
        },
        removal,
    ))
}

/// What a reset has done.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reset {
    /// How many instances and leaks have ended with no `down`.
    pub forgotten: usize,
    /// How many were left alone, because their `up` had not ended.
    pub still_coming_up: usize,
}

/// Ends a deployment's instances with no `down`, for when its database was wiped. A `down` would
/// then delete the rows of a later instance that got the same ids.
pub async fn reset(admin: &Admin, app: &str, name: &str) -> Result<Reset> {
    let app = admin.app(app).await?;
    let id = Some(app.deployment(name)?.id);
    let removable = Selection::removable().deployment(id);
    let changed = admin
        .queue()
        .apply_to_each(removable, |_| Some(Event::Forget))
        .await?;
    admin.store().reset_breakers(app.info.id, id, None).await?;
    let mut reset = Reset {
        forgotten: 0,
        still_coming_up: 0,
    };
    for instance in changed {
        reset.forgotten += usize::from(instance.error == Some(Fault::FORGOTTEN));
        reset.still_coming_up += usize::from(instance.job.is_some());
    }
    let detail = format!("{name}, instances forgotten: {}", reset.forgotten);
    audit::record(admin, "deployment.reset", Some(&app.info.name), &detail).await;
    Ok(reset)
}

/// Asks a deployment which models it knows, and stores the answer.
pub async fn discover(session: &Session, app: &str, name: &str) -> Result<Schema> {
    let app = session.app(app).await?;
    let deployment = app.deployment(name)?;
    let (schema, calls) =
        discovery::discover(session, deployment.endpoint.current(), Asker::Person).await;
    session.store().log_calls(deployment.id, calls).await;
    let schema = schema?;
    session.store().save_schema(deployment, &schema).await?;
    Ok(schema)
}

/// What a deployment last answered to `discover`. `None` if the app has no such deployment.
pub async fn known_models(session: &Session, app: &str, name: &str) -> Result<Option<Schema>> {
    let app = session.app(app).await?;
    match app.deployment(name) {
        Ok(deployment) => Ok(Some(deployment.schema(&session.store().vault)?.clone())),
        Err(_) => Ok(None),
    }
}
