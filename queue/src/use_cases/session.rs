//! Who is calling, and what they may reach.

use std::ops::Deref;
use std::sync::Arc;

use setpiece_core::endpoint::Target;
use setpiece_core::shared_work::{Accept, SharedWork};
use setpiece_core::{AppId, DeploymentId, Refusal, Result, sdk};
use setpiece_store::{App, Caller, Store, app_not_found};

use crate::handle::Queue;

/// What the use cases of one process share.
pub struct Service {
    /// The process's side of the queue.
    pub queue: Queue,
    pub(super) sdk: sdk::Client,
    /// Requests that name the same new URL together share one `discover`.
    pub(super) new_previews: SharedWork<(AppId, Target), Result<DeploymentId>>,
}

/// A caller whose token has been checked. Use cases reach the store through this alone, so none
/// can forget the check.
#[derive(Clone)]
pub struct Session {
    pub(super) service: Arc<Service>,
    caller: Caller,
}

/// A session with an admin's token.
pub struct Admin(Session);

impl Service {
    /// The use cases on this queue.
    pub fn new(queue: Queue) -> Arc<Self> {
        Arc::new(Self {
            queue,
            sdk: sdk::Client::default(),
            new_previews: SharedWork::new(Accept::EndedLater),
        })
    }
}

impl Session {
    /// Checks a bearer token. An embedded command needs none, since its user has the database anyway.
    pub async fn open(service: &Arc<Service>, token: Option<&str>) -> Result<Self> {
        let session = |caller| Self {
            service: service.clone(),
            caller,
        };
        let refused = |message| Refusal::Unauthorized.because("unauthorized", message);
        if service.queue.role().is_embedded() {
            return Ok(session(Caller::Admin));
        }
        let Some(token) = token else {
            return Err(refused(
                "this needs a bearer token; `setpiece token create` makes one, and the CLI reads SETPIECE_TOKEN",
            ));
        };
        match service.queue.store.caller(token.trim()).await? {
            Some(caller) => Ok(session(caller)),
            None => Err(refused("the token is unknown or revoked")),
        }
    }

    /// The same session, if its token is an admin's.
    pub fn admin(self) -> Result<Admin> {
        if !self.is_admin() {
            return Err(Refusal::Forbidden.because("admin_required", "this needs an admin token"));
        }
        Ok(Admin(self))
    }

    /// Whether the caller may do anything, to any app.
    pub fn is_admin(&self) -> bool {
        self.caller == Caller::Admin
    }

    pub(super) fn store(&self) -> &Store {
        &self.service.queue.store
    }

    pub(super) fn queue(&self) -> &Queue {
        &self.service.queue
    }

    /// The one app that a CI token is bound to.
    pub(super) fn scope(&self) -> Option<AppId> {
        match self.caller {
            Caller::Admin => None,
            Caller::Ci(app_id) => Some(app_id),
        }
    }

    pub(super) fn may_see(&self, app_id: AppId) -> bool {
        self.scope().is_none_or(|own| own == app_id)
    }

    /// The app as it is now. Another app looks exactly like one that does not exist.
    pub(super) async fn app(&self, name: &str) -> Result<Arc<App>> {
        let app = self.store().app(name).await?;
        if !self.may_see(app.info.id) {
            return Err(app_not_found(name));
        }
        Ok(app)
    }

    /// The app that a list is narrowed to, by the caller's wish or by their token.
    pub(super) async fn app_of_list(&self, wanted: Option<&str>) -> Result<Option<Arc<App>>> {
        if let Some(name) = wanted {
            return self.app(name).await.map(Some);
        }
        let Some(own) = self.scope() else {
            return Ok(None);
        };
        let remembered = self.store().app_since(own, 0).await?;
        self.app(&remembered.info.name).await.map(Some)
    }
}

impl Deref for Admin {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.0
    }
}
