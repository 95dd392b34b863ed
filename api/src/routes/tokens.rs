//! Access tokens.

use axum::Json;
use axum::http::StatusCode;
use setpiece_queue::use_cases::tokens::{self, NewToken, Token};
use uuid::Uuid;

use crate::access::AdminToken;
use crate::extract::{Body, Path};
use crate::problem::Result;

/// Make a token
#[utoipa::path(post, path = "/v1/tokens", tag = "tokens", request_body = NewToken, responses((status = 201, description = "The token", body = Token)))]
pub async fn create_token(
    AdminToken(admin): AdminToken,
    Body(new): Body<NewToken>,
) -> Result<(StatusCode, Json<Token>)> {
    let created = tokens::create(&admin, new).await?;
    Ok((StatusCode::CREATED, Json(created)))
}

/// List tokens
#[utoipa::path(get, path = "/v1/tokens", tag = "tokens", responses((status = 200, description = "Oldest first", body = Vec<Token>)))]
pub async fn list_tokens(AdminToken(admin): AdminToken) -> Result<Json<Vec<Token>>> {
    Ok(Json(tokens::list(&admin).await?))
}

/// Revoke a token. Once this has answered, no server accepts it
#[utoipa::path(delete, path = "/v1/tokens/{id}", tag = "tokens", params(("id" = Uuid, Path)), responses((status = 200, description = "The token", body = Token)))]
pub async fn revoke_token(
    AdminToken(admin): AdminToken,
    Path(id): Path<Uuid>,
) -> Result<Json<Token>> {
    Ok(Json(tokens::revoke(&admin, id).await?))
}
