//! The audit log.

use axum::http::Uri;
use axum::response::Response;
use setpiece_queue::use_cases::audit::{self, AuditEntry, AuditFilter};

use super::respond;
use crate::access::AdminToken;
use crate::extract::Query;
use crate::problem::Result;

/// List who changed apps, recipes, tokens and leaks, newest first
#[utoipa::path(get, path = "/v1/audit", tag = "tokens", params(AuditFilter),
    responses((status = 200, description = "One page. A `Link` header points at the next", body = Vec<AuditEntry>)))]
pub async fn list_audit_entries(
    AdminToken(admin): AdminToken,
    uri: Uri,
    Query(filter): Query<AuditFilter>,
) -> Result<Response> {
    let (entries, next) = audit::list(&admin, &filter).await?;
    Ok(respond::page(&uri, &entries, next))
}
