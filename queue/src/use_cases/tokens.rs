//! Access tokens.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use setpiece_core::vault::Secret;
use setpiece_core::{Error, Result, names};
pub use setpiece_store::Role;
use setpiece_store::{Rights, TOKEN_TRUSTED};
use utoipa::ToSchema;
use uuid::Uuid;

use super::audit;
use super::session::Admin;
use super::view::Time;

const TEN_YEARS_IN_SECONDS: u64 = 3_650 * 24 * 3_600;

/// A bearer token.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    /// The id by which it is revoked.
    pub id: Uuid,
    /// What instances and the audit log call it.
    pub name: String,
    /// What it may do.
    pub role: Role,
    /// The one app that it reaches, if it does not reach all.
    pub app: Option<String>,
    /// Whether it may upload to the active snapshot, or make another one active.
    pub uploads_to_active: bool,
    /// When it was made.
    pub created_at: Time,
    /// From then on it is refused.
    pub expires_at: Option<Time>,
    /// When it was last used, to within a minute.
    pub last_used_at: Option<Time>,
    /// When it was revoked.
    pub revoked_at: Option<Time>,
    /// The token itself. It is shown once, when it is made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub token: Option<Secret>,
}

/// A token to make.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewToken {
    /// What it may do.
    pub role: Role,
    /// The one app that it reaches. A CI token needs one, and a read token may have one.
    pub app: Option<String>,
    /// What instances and the audit log call it.
    pub name: Option<String>,
    /// How long it works. By default, until it is revoked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_in_seconds: Option<u64>,
    /// With `false`, a CI token can neither upload to the active snapshot nor make another one active.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uploads_to_active: Option<bool>,
}

impl Token {
    /// Its role with its limits, such as `ci (shop), no active upload`.
    pub fn rights_in_words(&self) -> String {
        let mut words = self.role.name().to_owned();
        if let Some(app) = &self.app {
            words.push_str(&format!(" ({app})"));
        }
        if self.role == Role::Ci && !self.uploads_to_active {
            words.push_str(", no active upload");
        }
        words
    }
}

impl NewToken {
    fn check(&self) -> Result<()> {
        if self.role == Role::Admin && self.app.is_some() {
            return Err(Error::invalid(
                "an admin token reaches every app, so it takes no `app`",
            ));
        }
        if self.role == Role::Ci && self.app.is_none() {
            return Err(Error::invalid("a CI token is bound to one app: give `app`"));
        }
        if self.role != Role::Ci && self.uploads_to_active.is_some() {
            return Err(Error::invalid(
                "only for a CI token is uploading to the active snapshot a choice",
            ));
        }
        if let Some(name) = &self.name {
            names::check("a token's name", name, names::label)?;
        }
        if let Some(seconds) = self.expires_in_seconds {
            names::check_range("`expiresInSeconds`", seconds, 1, TEN_YEARS_IN_SECONDS)?;
        }
        Ok(())
    }
}

/// Makes a token.
pub async fn create(admin: &Admin, new: NewToken) -> Result<Token> {
    new.check()?;
    let store = admin.store();
    let mut app_id = None;
    if let Some(app) = &new.app {
        app_id = Some(admin.app(app).await?.info.id);
    }
    let lifetime = new.expires_in_seconds.map(Duration::from_secs);
    let rights = Rights {
        role: new.role,
        app_id,
        uploads_to_active: new.uploads_to_active.unwrap_or(new.role != Role::Read),
        expires_at: lifetime.map(|lifetime| store.now() + lifetime),
    };
    let (stored, text) = store
        .create_token(&new.name.unwrap_or_default(), rights)
        .await?;
    Ok(Token {
        token: Some(text),
        ..record(admin, "token.create", stored).await?
    })
}

/// All tokens, oldest first.
pub async fn list(admin: &Admin) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    for stored in admin.store().tokens().await? {
        tokens.push(describe(admin, stored).await?);
    }
    Ok(tokens)
}

/// Revokes a token. Once this has returned, no server accepts it.
pub async fn revoke(admin: &Admin, id: Uuid) -> Result<Token> {
    let stored = admin.store().revoke_token(id).await?;
    let token = record(admin, "token.revoke", stored).await?;
    tokio::time::sleep(TOKEN_TRUSTED).await;
    Ok(token)
}

/// Describes a token that has just been changed, and notes the change in the audit log.
async fn record(admin: &Admin, action: &str, stored: setpiece_store::Token) -> Result<Token> {
    let label = stored.label();
    let token = describe(admin, stored).await?;
    let detail = format!("{label}: {}, id {}", token.rights_in_words(), token.id);
    audit::record(admin, action, token.app.as_deref(), &detail).await;
    Ok(token)
}

async fn describe(admin: &Admin, stored: setpiece_store::Token) -> Result<Token> {
    let rights = stored.rights;
    let mut app = None;
    if let Some(app_id) = rights.app_id {
        app = Some(admin.store().app_since(app_id, 0).await?.info.name.clone());
    }
    Ok(Token {
        id: stored.id,
        name: stored.name,
        role: rights.role,
        app,
        uploads_to_active: rights.uploads_to_active,
        created_at: stored.created_at.into(),
        expires_at: rights.expires_at.map(Time::from),
        last_used_at: stored.used_at.map(Time::from),
        revoked_at: stored.revoked_at.map(Time::from),
        token: None,
    })
}
