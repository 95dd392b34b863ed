//! The list of leaks, and dismissing one.

use askama::Template;
use axum::Extension;
use axum::response::Redirect;
use setpiece_core::InstanceId;
use setpiece_queue::use_cases::Session;
use setpiece_queue::use_cases::instances::Filter;
use setpiece_queue::use_cases::leaks::{self, Leak};

use super::form::Filled;
use super::format;
use super::instances::Paging;
use super::page::{Page, Section};
use crate::extract::Path;
use crate::problem::Result;

/// Each leak costs a recipe's resolution and its redaction.
const PAGE: u32 = 20;

#[derive(Template)]
#[template(path = "leaks.html")]
struct List {
    leaks: Vec<Leak>,
    paging: Paging,
    is_admin: bool,
}

pub async fn list(
    Extension(session): Extension<Session>,
    Filled(mut filter): Filled<Filter>,
) -> Result<Page> {
    filter.limit.get_or_insert(PAGE);
    let leaks = leaks::list(&session, &filter).await?;
    let paging = Paging::new(&filter, leaks.len(), leaks.last().map(|last| last.id));
    Page::new(
        Section::Leaks,
        "Leaks",
        &List {
            leaks,
            paging,
            is_admin: session.is_admin(),
        },
    )
}

pub async fn dismiss(
    Extension(session): Extension<Session>,
    Path(id): Path<InstanceId>,
) -> Result<Redirect> {
    leaks::dismiss(&session.admin()?, id).await?;
    Ok(Redirect::to("/ui/leaks"))
}
