//! The audit log.

use askama::Template;
use axum::Extension;
use setpiece_queue::use_cases::Session;
use setpiece_queue::use_cases::audit::{self, AuditEntry, AuditFilter};

use super::form::Filled;
use super::page::{Page, Section};
use super::paging::Paging;
use crate::problem::Result;

#[derive(Template)]
#[template(path = "audit.html")]
struct List {
    app: String,
    entries: Vec<AuditEntry>,
    paging: Paging,
}

pub async fn list(
    Extension(session): Extension<Session>,
    Filled(mut filter): Filled<AuditFilter>,
) -> Result<Page> {
    let (entries, next) = audit::list(&session.admin()?, &filter).await?;
    let mut paging = Paging {
        older: next.and_then(|next| serde_urlencoded::to_string(next).ok()),
        ..Paging::default()
    };
    if filter.cursor.take().is_some() {
        paging.newest = serde_urlencoded::to_string(&filter).ok();
    }
    let list = List {
        app: filter.app.unwrap_or_default(),
        entries,
        paging,
    };
    Page::new(Section::Audit, "Audit log", &list)
}
