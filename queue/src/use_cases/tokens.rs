//! Access tokens.

use serde::{Deserialize, Serialize};
use setpiece_core::vault::Secret;
use setpiece_core::{Error, Result, names};
use setpiece_store::Caller;
use utoipa::ToSchema;
use uuid::Uuid;

use super::session::Admin;
use super::view::Time;

/// What a token may do.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Anything, to any app.
    Admin,
    /// Ask for instances of one app, and upload its recipes.
    Ci,
}

/// A bearer token.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    /// The id by which it is revoked.
    pub id: Uuid,
    /// A name to tell it apart in lists.
    pub name: String,
    /// What it may do.
    pub role: Role,
    /// The app that a CI token is bound to.
    pub app: Option<String>,
    /// When it was made.
    pub created_at: Time,
    /// When it was revoked.
    pub revoked_at: Option<Time>,
    /// The token itself. It is shown once, when it is made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub token: Option<Secret>,
}

/// A token to make.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// What it may do.
    pub role: Role,
    /// The app that a CI token is bound to.
    pub app: Option<String>,
    /// A name to tell it apart in lists.
    pub name: Option<String>,
}

/// Makes a token.
pub async fn create(admin: &Admin, new: NewToken) -> Result<Token> {
    let caller = match (new.role, &new.app) {
        (Role::Admin, None) => Caller::Admin,
        (Role::Ci, Some(app)) => Caller::Ci(admin.app(app).await?.info.id),
        (Role::Admin, Some(_)) => {
            return Err(Error::invalid(
                "an admin token reaches every app, so it takes no `app`",
            ));
        }
        (Role::Ci, None) => {
            return Err(Error::invalid("a CI token is bound to one app: give `app`"));
        }
    };
    if let Some(name) = &new.name {
        names::check("a token's name", name, names::label)?;
    }
    let (stored, text) = admin
        .store()
        .create_token(&new.name.unwrap_or_default(), caller)
        .await?;
    Ok(Token {
        token: Some(text),
        ..describe(admin, stored).await?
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
    describe(admin, stored).await
}

async fn describe(admin: &Admin, stored: setpiece_store::Token) -> Result<Token> {
    let (role, app) = match stored.caller {
        Caller::Admin => (Role::Admin, None),
        Caller::Ci(app_id) => (
            Role::Ci,
            Some(admin.store().app_since(app_id, 0).await?.info.name.clone()),
        ),
    };
    Ok(Token {
        id: stored.id,
        name: stored.name,
        role,
        app,
        created_at: stored.created_at.into(),
        revoked_at: stored.revoked_at.map(Time::from),
        token: None,
    })
}
