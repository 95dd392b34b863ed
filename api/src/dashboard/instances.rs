//! The list of instances, and tearing one down.

use askama::Template;
use axum::Extension;
use axum::http::StatusCode;
use axum::response::Redirect;
use setpiece_core::{InstanceId, json};

use super::form::Filled;
use super::format;
use super::page::{Page, Section};
use crate::access::Session;
use crate::extract::{Path, Query, Waiting};
use crate::problem::{Problem, Result};
use crate::routes::instances::{self, Filter};
use crate::view::Instance;

const STATUSES: [&str; 5] = [
    "REQUESTED",
    "UP_SUCCESS",
    "UP_FAILED",
    "DOWN_SUCCESS",
    "DOWN_FAILED",
];
/// Long enough for most teardowns to end before the next page shows them.
const TEARDOWN_WAIT: Waiting = Waiting { wait: Some(2.0) };

#[derive(Template)]
#[template(path = "instances.html")]
struct List {
    filter: Filter,
    chosen_status: String,
    instances: Vec<Instance>,
    paging: Paging,
    refusal: Option<Problem>,
}

/// The queries of the pages that this one links to.
pub struct Paging {
    pub newest: Option<String>,
    pub older: Option<String>,
}

impl Paging {
    pub fn new(filter: &Filter, shown: usize, last: Option<InstanceId>) -> Self {
        let query = |cursor| {
            serde_urlencoded::to_string(Filter {
                cursor,
                ..filter.clone()
            })
            .ok()
        };
        let is_full = filter.limit().is_ok_and(|limit| limit == shown);
        Self {
            newest: filter.cursor.and_then(|_| query(None)),
            older: query(last).filter(|_| is_full),
        }
    }
}

pub async fn list(
    Extension(session): Extension<Session>,
    Filled(filter): Filled<Filter>,
) -> Result<(StatusCode, Page)> {
    // A mistyped filter is answered beside the form, where it can be corrected.
    let (instances, refusal) = match instances::summaries(&session, &filter).await {
        Ok(instances) => (instances, None),
        Err(problem) => (Vec::new(), Some(problem)),
    };
    let list = List {
        chosen_status: json::text(&filter.status).replace('"', ""),
        paging: Paging::new(
            &filter,
            instances.len(),
            instances.last().map(|last| last.id),
        ),
        filter,
        instances,
        refusal,
    };
    Ok(Page::new(Section::Instances, "Instances", &list)?.refusing(list.refusal.as_ref()))
}

pub async fn tear_down(
    Extension(session): Extension<Session>,
    Path(id): Path<InstanceId>,
) -> Result<Redirect> {
    instances::delete_instance(session, Path(id), Query(TEARDOWN_WAIT)).await?;
    Ok(Redirect::to(&format!("/ui/instances/{id}")))
}
