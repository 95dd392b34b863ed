//! Who is calling, and what they may reach.

use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use chrono::{DateTime, Utc};
use nix::unistd::Uid;
use setpiece_core::endpoint::Target;
use setpiece_core::settings::variable;
use setpiece_core::shared_work::{Accept, SharedWork};
use setpiece_core::{AppId, DeploymentId, Error, Refusal, Result, ids, sdk};
use setpiece_store::{App, Caller, Rights, Role, Store, app_not_found};

use crate::handle::Queue;

/// Whoever runs a command on the database itself.
static LOCAL_USER: LazyLock<Arc<Caller>> = LazyLock::new(|| {
    let user = variable("USER").unwrap_or_else(|| format!("user {}", Uid::current()));
    Arc::new(Caller {
        token_id: None,
        name: format!("{user} (no token)"),
        rights: Rights::ALL,
    })
});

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
    caller: Arc<Caller>,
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
        if service.queue.role().is_embedded() {
            return Ok(Self {
                service: service.clone(),
                caller: LOCAL_USER.clone(),
            });
        }
        let Some(token) = token else {
            return Err(unauthorized(
                "this needs a bearer token; `setpiece token create` makes one, and the CLI reads SETPIECE_TOKEN",
            ));
        };
        Self::of_token_digest(service, ids::sha256_hex(token.trim())).await
    }

    pub(super) async fn of_token_digest(service: &Arc<Service>, digest: String) -> Result<Self> {
        let store = &service.queue.store;
        let Some(caller) = store.caller(digest).await? else {
            return Err(unauthorized("the token is unknown or revoked"));
        };
        if let Some(end) = caller.rights.expires_at
            && end <= store.now()
        {
            let end = DateTime::<Utc>::from(end).format("%F %R UTC");
            return Err(unauthorized(&format!("the token expired at {end}")));
        }
        Ok(Self {
            service: service.clone(),
            caller,
        })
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
        self.caller.rights.role == Role::Admin
    }

    /// Whether the caller may neither change anything nor see credentials.
    pub fn is_read_only(&self) -> bool {
        self.caller.rights.role == Role::Read
    }

    /// Refuses a read token.
    pub fn refuse_read_only(&self) -> Result<()> {
        if self.is_read_only() {
            let message = "a read token changes nothing, and sees no credentials";
            return Err(Refusal::Forbidden.because("read_only_token", message));
        }
        Ok(())
    }

    /// Who is calling.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The name to put on an instance. A command with no server has no token, and so none.
    pub(super) fn token_name(&self) -> Option<String> {
        self.caller.token_id.map(|_| self.caller.name.clone())
    }

    pub(super) fn store(&self) -> &Store {
        &self.service.queue.store
    }

    pub(super) fn queue(&self) -> &Queue {
        &self.service.queue
    }

    /// The one app that the token is bound to.
    pub(super) fn scope(&self) -> Option<AppId> {
        self.caller.rights.app_id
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

fn unauthorized(message: &str) -> Error {
    Refusal::Unauthorized.because("unauthorized", message)
}

impl Deref for Admin {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.0
    }
}
