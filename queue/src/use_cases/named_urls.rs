//! An admin who names a deployment's URL with another secret or other headers changes that
//! deployment. This notes it in the audit log. Previews come and go with the runs, and are left out.

use std::sync::Arc;

use setpiece_core::Result;
use setpiece_store::{App, Deployment, NewDeployment};

use super::audit;
use super::deployments;
use super::previews::{self, EndpointAt};
use super::session::Session;
use super::targets::target_in_words;

/// The deployment at a URL. It is made if need be, as for an instance that names the URL.
pub async fn find_or_add(
    session: &Session,
    app: &str,
    at: &EndpointAt,
) -> Result<deployments::Deployment> {
    // The app may be missing, since one for a database is added along with its deployment.
    let before = session.app(app).await;
    let found = previews::find_or_add(session, app, at).await?;
    if let Ok(before) = before
        && session.is_admin()
    {
        record_change(
            session,
            &before,
            session.app(app).await?.deployment(&found.name)?,
        )
        .await;
    }
    Ok(found)
}

pub(super) async fn save(
    session: &Session,
    app: &App,
    new: NewDeployment,
) -> Result<(Arc<App>, Arc<Deployment>)> {
    let (changed_app, deployment) = previews::save(session, app, new).await?;
    record_change(session, app, &deployment).await;
    Ok((changed_app, deployment))
}

async fn record_change(session: &Session, before: &App, deployment: &Deployment) {
    let target = deployment.endpoint.current();
    if let Some(old) = before.deployment_by_id(deployment.id)
        && !deployment.preview
        && old.endpoint.current() != target
    {
        let detail = target_in_words(&deployment.name, target);
        audit::record(session, "deployment.set", Some(&before.info.name), &detail).await;
    }
}
