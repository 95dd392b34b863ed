//! The audit log: who changed apps, recipes, tokens and leaks.

use serde::{Deserialize, Serialize};
use setpiece_core::{Result, Timestamp, limits, names};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::session::{Admin, Session};
use super::view::Time;

/// How many entries a page has unless the caller says.
pub const DEFAULT_PAGE: u32 = 50;

/// One change that someone made.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditEntry {
    /// The `cursor` for the entries before it.
    pub id: Uuid,
    /// When it was made.
    pub at: Time,
    /// The name of their token, or their user's name if they ran a command on the database itself.
    pub actor: String,
    /// Their token, if they had one.
    pub token_id: Option<Uuid>,
    /// What they did, such as `recipes.upload`.
    pub action: String,
    /// The app that it was done to.
    pub app: Option<String>,
    /// The particulars, for people.
    pub detail: String,
}

/// Which entries a list shows.
#[derive(Default, Clone, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AuditFilter {
    /// Only this app's, even if it has been removed.
    pub app: Option<String>,
    /// The id of the last entry of the page before.
    pub cursor: Option<Uuid>,
    /// How many to show.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

/// One page of entries, newest first, and the filter of the next page if there is one.
pub async fn list(
    admin: &Admin,
    filter: &AuditFilter,
) -> Result<(Vec<AuditEntry>, Option<AuditFilter>)> {
    let limit = filter.limit.unwrap_or(DEFAULT_PAGE);
    names::check_range("`limit`", limit, 1, limits::PAGE)?;
    let mut rows = admin
        .store()
        .audit_entries(filter.app.as_deref(), filter.cursor, u64::from(limit) + 1)
        .await?;
    let mut next = None;
    if rows.len() > limit as usize {
        rows.pop();
        next = Some(AuditFilter {
            cursor: rows.last().map(|last| last.id),
            ..filter.clone()
        });
    }
    let mut entries = Vec::new();
    for row in rows {
        entries.push(AuditEntry {
            id: row.id,
            at: Timestamp::from_millis(row.at).into(),
            actor: row.actor,
            token_id: row.token_id,
            action: row.action,
            app: row.app,
            detail: row.detail,
        });
    }
    Ok((entries, next))
}

/// Notes a change that has been made. The change stands even if that fails, so the entry then goes
/// to the process's log, and the caller still hears of their success.
pub(super) async fn record(session: &Session, action: &str, app: Option<&str>, detail: &str) {
    let caller = session.caller();
    let adding = session.store().add_audit_entry(caller, action, app, detail);
    if let Err(error) = adding.await {
        let actor = &caller.name;
        tracing::error!(%error, actor, action, app, detail, "a change is missing from the audit log");
    }
}
