//! Finds or makes the deployment for a request that names a URL.

use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use setpiece_core::endpoint::{self, Headers, Target};
use setpiece_core::vault::{MasterKey, Secret};
use setpiece_core::{Error, Refusal, Result, ids, limits, names};
use setpiece_store::{App, DEFAULT, Deployment, NewDeployment, Removal};
use url::Url;
use utoipa::ToSchema;
use uuid::Uuid;

use super::deployments::{self, HeaderFields};
use super::discovery::{Asker, discover, save_deployment};
use super::session::Session;

/// An SDK endpoint, named by its URL.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EndpointAt {
    /// The endpoint's address.
    pub url: String,
    /// An admin's shared secret for it, if that is not the app's.
    #[schema(value_type = Option<String>)]
    pub secret: Option<Secret>,
    /// An admin's custom headers for it.
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub headers: HeaderFields,
    /// Only for an embedded command: `url` is then the place of the app's database, and this is all
    /// that its built-in endpoint needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(ignore, value_type = Option<String>)]
    pub database: Option<Secret>,
}

/// The deployment at a URL. It is made if need be, as for an instance that names the URL.
pub async fn find_or_add(
    session: &Session,
    app: &str,
    at: &EndpointAt,
) -> Result<deployments::Deployment> {
    if let Some(described) = &at.database {
        return find_or_add_database(session, app, &at.url, described).await;
    }
    let app = session.app(app).await?;
    let named = NamedUrl {
        url: &at.url,
        secret: at.secret.as_ref(),
        headers: &at.headers,
    };
    let deployment = match find(session, &app, &named)? {
        Match::Ready(deployment) => deployment,
        Match::ToSave(new) => save(session, &app, *new).await?.1,
    };
    Ok(deployment.as_ref().into())
}

/// The app is added too if need be, since it has no endpoint that it could have been added with.
async fn find_or_add_database(
    session: &Session,
    app_name: &str,
    place: &str,
    described: &Secret,
) -> Result<deployments::Deployment> {
    if !session.queue().role().is_embedded() {
        return Err(Error::invalid(
            "a server never holds a database's URL; run `setpiece endpoint`, and give its URL",
        ));
    }
    let target = |secret| Target::of_database(place, described.clone(), secret);
    if session.store().check_app_is_new(app_name).await.is_ok() {
        names::check("an app's name", app_name, names::slug)?;
        let mut first = NewDeployment::new(DEFAULT, target(MasterKey::generate())?, None);
        first.schema = discover(session, &first.target, Asker::Person).await.0?;
        match session
            .store()
            .add_app(app_name, None, first)
            .await
            .map_err(Error::from)
        {
            // Another command has just added it.
            Err(error) if error.is(Refusal::Conflict) => {}
            added => _ = added?,
        }
    }
    let app = session.app(app_name).await?;
    let target = target(app.secret.clone())?;
    let new = match app.deployment_at(&target.url) {
        Some(found) if *found.endpoint.current() == target => return Ok(found.as_ref().into()),
        Some(found) => NewDeployment {
            preview: found.preview,
            ..NewDeployment::new(&found.name, target, None)
        },
        None => {
            let name = preview_name(app.info.id.0, &target.url);
            NewDeployment {
                preview: true,
                ..NewDeployment::new(&name, target, None)
            }
        }
    };
    Ok(save(session, &app, new).await?.1.as_ref().into())
}

fn preview_name(scope: Uuid, url: &Url) -> String {
    let digest = ids::derived_id(scope, &[url.as_str()]).simple().to_string();
    format!("preview-{}", &digest[20..])
}

/// A URL as a request names it. The secret and headers count only for an admin, and never for a
/// URL that a pattern covers.
pub(super) struct NamedUrl<'a> {
    pub url: &'a str,
    pub secret: Option<&'a Secret>,
    pub headers: &'a HeaderFields,
}

/// What the app has for a URL.
pub(super) enum Match {
    /// A deployment that can be used as it is.
    Ready(Arc<Deployment>),
    /// This has to be saved first.
    ToSave(Box<NewDeployment>),
}

/// Calls nothing and stores nothing.
pub(super) fn find(session: &Session, app: &App, named: &NamedUrl) -> Result<Match> {
    let url = endpoint::parse_url(named.url)?;
    let Some(found) = app.deployment_at(&url) else {
        return Ok(Match::ToSave(Box::new(new_preview(
            session, app, url, named,
        )?)));
    };
    let present = found.endpoint.current();
    if !session.is_admin() || found.pattern_id.is_some() {
        return Ok(Match::Ready(found.clone()));
    }
    let target = admins_target(url, named, &present.secret, &present.headers)?;
    if target == *present {
        return Ok(Match::Ready(found.clone()));
    }
    let renewed = NewDeployment {
        preview: found.preview,
        ..NewDeployment::new(&found.name, target, None)
    };
    Ok(Match::ToSave(Box::new(renewed)))
}

/// Saves a deployment once for all who want it at the same time. Returns it with the changed app.
pub(super) async fn save(
    session: &Session,
    app: &App,
    new: NewDeployment,
) -> Result<(Arc<App>, Arc<Deployment>)> {
    let key = (app.info.id, new.target.clone());
    let save_unless_saved = async {
        // Another request may have saved it since this one read the app.
        if let Some(newer) = session.store().remembered_app(&app.info.name)
            && let Some(saved) = newer.deployment_at(&new.target.url)
            && saved.name == new.name
            && *saved.endpoint.current() == new.target
        {
            return Ok(saved.id);
        }
        if app.deployment_at(&new.target.url).is_none() {
            make_room(session, app).await?;
        }
        let id = save_deployment(session, app, new, Asker::Run).await?;
        // Loading the changed app here serves those who are waiting, and those who come late.
        session.app(&app.info.name).await?;
        Ok(id)
    };
    let id = session
        .service
        .new_previews
        .run(key, save_unless_saved)
        .await?;
    Ok(session
        .store()
        .app_and_deployment(app.info.id, id, 0)
        .await?)
}

/// At the limit, the preview that has been idle for longest is removed.
async fn make_room(session: &Session, app: &App) -> Result<()> {
    if app.deployments.len() < limits::PREVIEWS_PER_APP {
        return Ok(());
    }
    let store = session.store();
    let mut removable = HashSet::default();
    for deployment in &app.deployments {
        if deployment.preview
            && !app
                .pools
                .iter()
                .any(|pool| pool.deployment_id == deployment.id)
        {
            removable.insert(deployment.id);
        }
    }
    let mut idle = store.lanes(Some(app.info.id)).await?;
    idle.retain(|lane| {
        let gauges = lane.counters.gauges;
        removable.contains(&lane.id) && gauges.open == 0 && gauges.leaks == 0
    });
    // A preview that has just been made has answered `discover`, but has not been used yet.
    idle.sort_by_key(|lane| lane.used_at.max(lane.reachability.answered_at));
    let mut too_many = app.deployments.len() + 1 - limits::PREVIEWS_PER_APP;
    for lane in idle {
        if store.remove_deployment(app.info.id, lane.id).await? == Removal::Done {
            too_many -= 1;
        }
        if too_many == 0 {
            return Ok(());
        }
    }
    let message = format!(
        "the app has {} deployments in use, which is the limit; remove some with `setpiece deployment rm`",
        limits::PREVIEWS_PER_APP
    );
    Err(Refusal::TooMany.because("too_many_deployments", message))
}

fn new_preview(session: &Session, app: &App, url: Url, named: &NamedUrl) -> Result<NewDeployment> {
    let pattern = app
        .patterns
        .iter()
        .find(|pattern| pattern.pattern.matches(&url));
    let target = match pattern {
        Some(pattern) => Target {
            url,
            secret: pattern.access.secret.clone(),
            headers: pattern.access.headers.clone(),
        },
        None if session.is_admin() => admins_target(url, named, &app.secret, &Headers::default())?,
        None => {
            let message = format!(
                "{} matches no pattern that an admin has allowed for this app; see `setpiece pattern add`",
                endpoint::shown(&url)
            );
            return Err(Refusal::Forbidden.because("url_not_allowed", message));
        }
    };
    let scope = pattern.map_or(app.info.id.0, |pattern| pattern.id.0);
    let name = preview_name(scope, &target.url);
    Ok(NewDeployment {
        pattern_id: pattern.map(|pattern| pattern.id),
        preview: true,
        ..NewDeployment::new(&name, target, pattern.map(|pattern| pattern.max_concurrent))
    })
}

/// The secret and headers that an admin has sent, and otherwise the given ones.
fn admins_target(url: Url, named: &NamedUrl, secret: &Secret, headers: &Headers) -> Result<Target> {
    let secret = endpoint::check_secret(named.secret.unwrap_or(secret).clone())?;
    let headers = if named.headers.is_empty() {
        headers.clone()
    } else {
        Headers::new(named.headers.clone())?
    };
    Ok(Target {
        url,
        secret,
        headers,
    })
}
