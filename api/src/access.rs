//! Who is calling, and what they may reach.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use setpiece_core::Refusal;
use setpiece_core::queue::Queue;
use setpiece_core::store::Store;
use setpiece_core::store::catalog::{App, app_not_found};
use setpiece_core::store::tokens::Caller;
use uuid::Uuid;

use crate::Api;
use crate::problem::{Problem, Result};

/// A handler reaches the store through this alone, so none can forget to check the token.
#[derive(Clone)]
pub struct Session {
    pub api: Arc<Api>,
    pub caller: Caller,
}

/// A session with an admin's token.
pub struct Admin(pub Session);

impl Session {
    pub async fn open(api: &Arc<Api>, token: Option<&str>) -> Result<Self> {
        let refused = |message| Refusal::Unauthorized.because("unauthorized", message);
        let caller = match token {
            _ if api.is_embedded => Caller::Admin,
            None => {
                return Err(refused(
                    "this needs a bearer token; `setpiece token create` makes one, and the CLI reads SETPIECE_TOKEN",
                )
                .into());
            }
            Some(token) => api
                .queue
                .store
                .caller(token.trim())
                .await?
                .ok_or_else(|| refused("the token is unknown or revoked"))?,
        };
        Ok(Self {
            api: api.clone(),
            caller,
        })
    }

    pub fn store(&self) -> &Store {
        &self.api.queue.store
    }

    pub fn queue(&self) -> &Queue {
        &self.api.queue
    }

    /// The one app that a CI token is bound to.
    pub fn scope(&self) -> Option<Uuid> {
        match self.caller {
            Caller::Admin => None,
            Caller::Ci { app_id } => Some(app_id),
        }
    }

    pub fn may_see(&self, app_id: Uuid) -> bool {
        self.scope().is_none_or(|own| own == app_id)
    }

    /// Another app looks exactly like one that does not exist.
    pub async fn app(&self, name: &str) -> Result<Arc<App>> {
        Ok(Some(self.store().app(name).await?)
            .filter(|app| self.may_see(app.row.id))
            .ok_or_else(|| app_not_found(name))?)
    }

    /// The app that a list is narrowed to, by the caller's wish or by their token.
    pub async fn narrowed(&self, name: Option<&str>) -> Result<Option<Arc<App>>> {
        Ok(match (name, self.scope()) {
            (Some(name), _) => Some(self.app(name).await?),
            (None, Some(id)) => Some(
                self.app(&self.store().app_since(id, 0).await?.row.name)
                    .await?,
            ),
            (None, None) => None,
        })
    }

    pub fn admin(self) -> Result<Admin> {
        match self.caller {
            Caller::Admin => Ok(Admin(self)),
            Caller::Ci { .. } => Err(Refusal::Forbidden
                .because("admin_required", "this needs an admin token")
                .into()),
        }
    }
}

pub fn bearer(parts: &Parts) -> Option<&str> {
    let (scheme, token) = parts
        .headers
        .get(AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

impl FromRequestParts<Arc<Api>> for Session {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self> {
        Self::open(api, bearer(parts)).await
    }
}

impl FromRequestParts<Arc<Api>> for Admin {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self> {
        Session::from_request_parts(parts, api).await?.admin()
    }
}
