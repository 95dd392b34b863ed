//! Access tokens.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use setpiece_core::store::entity::token;
use setpiece_core::vault::Secret;
use setpiece_core::{Error, names};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::access::{Admin, Session};
use crate::extract::{Body, Path};
use crate::problem::Result;
use crate::view::Time;

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Admin,
    Ci,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub id: Uuid,
    pub name: String,
    pub role: Role,
    pub app: Option<String>,
    pub created_at: Time,
    pub revoked_at: Option<Time>,
    /// Shown once, when it is made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub token: Option<Secret>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub role: Role,
    /// The app that a CI token is bound to.
    pub app: Option<String>,
    /// To tell it apart in lists.
    pub name: Option<String>,
}

async fn shown(session: &Session, row: token::Model) -> Result<Token> {
    let (role, app) = match row.app_id {
        Some(id) => (
            Role::Ci,
            Some(session.store().app_since(id, 0).await?.row.name.clone()),
        ),
        None => (Role::Admin, None),
    };
    Ok(Token {
        id: row.id,
        name: row.name,
        role,
        app,
        created_at: row.created_at.into(),
        revoked_at: row.revoked_at.map(Time::from),
        token: None,
    })
}

/// Make a token
#[utoipa::path(post, path = "/v1/tokens", tag = "tokens", request_body = NewToken, responses((status = 201, description = "The token", body = Token)))]
pub async fn create_token(
    Admin(session): Admin,
    Body(new): Body<NewToken>,
) -> Result<(StatusCode, Json<Token>)> {
    let app_id = match (new.role, &new.app) {
        (Role::Admin, None) => None,
        (Role::Ci, Some(app)) => Some(session.app(app).await?.row.id),
        (Role::Admin, Some(_)) => {
            return Err(
                Error::invalid("an admin token reaches every app, so it takes no `app`").into(),
            );
        }
        (Role::Ci, None) => {
            return Err(Error::invalid("a CI token is bound to one app: give `app`").into());
        }
    };
    new.name
        .as_ref()
        .map(|name| names::check("a token's name", name, names::label))
        .transpose()?;
    let (row, token) = session
        .store()
        .create_token(&new.name.unwrap_or_default(), app_id)
        .await?;
    Ok((
        StatusCode::CREATED,
        Json(Token {
            token: Some(token),
            ..shown(&session, row).await?
        }),
    ))
}

/// List tokens
#[utoipa::path(get, path = "/v1/tokens", tag = "tokens", responses((status = 200, description = "Oldest first", body = Vec<Token>)))]
pub async fn list_tokens(Admin(session): Admin) -> Result<Json<Vec<Token>>> {
    let mut tokens = Vec::new();
    for row in session.store().tokens().await? {
        tokens.push(shown(&session, row).await?);
    }
    Ok(Json(tokens))
}

/// Revoke a token. Once this has answered, no server accepts it
#[utoipa::path(delete, path = "/v1/tokens/{id}", tag = "tokens", params(("id" = Uuid, Path)), responses((status = 200, description = "The token", body = Token)))]
pub async fn revoke_token(Admin(session): Admin, Path(id): Path<Uuid>) -> Result<Json<Token>> {
    shown(&session, session.store().revoke_token(id).await?)
        .await
        .map(Json)
}
