//! The list of instances, and tearing one down.

use std::time::Duration;

use askama::Template;
use axum::Extension;
use axum::http::StatusCode;
use axum::response::Redirect;
use setpiece_core::{InstanceId, json};
use setpiece_queue::use_cases::Session;
use setpiece_queue::use_cases::instances::{self, Filter};
use setpiece_queue::use_cases::teardown;
use setpiece_queue::use_cases::view::Instance;
use setpiece_queue::{Goal, Wait};

use super::form::Filled;
use super::format;
use super::page::{Page, Section};
use crate::extract::Path;
use crate::problem::{Problem, Result};

const STATUSES: [&str; 5] = [
    "REQUESTED",
    "UP_SUCCESS",
    "UP_FAILED",
    "DOWN_SUCCESS",
    "DOWN_FAILED",
];
/// Long enough for most teardowns to end before the next page shows them.
const TEARDOWN_WAIT: Wait = Wait {
    goal: Goal::Settled,
    limit: Duration::from_secs(2),
};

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
        let query = |filter: Filter| serde_urlencoded::to_string(filter).ok();
        let mut newest = None;
        if filter.cursor.is_some() {
            newest = query(Filter {
                cursor: None,
                ..filter.clone()
            });
        }
        Self {
            newest,
            older: filter.next_page(shown, last).and_then(query),
        }
    }
}

pub async fn list(
    Extension(session): Extension<Session>,
    Filled(filter): Filled<Filter>,
) -> Result<(StatusCode, Page)> {
    // A mistyped filter is answered beside the form, where it can be corrected.
    let (instances, refusal) = match instances::list(&session, &filter).await {
        Ok(instances) => (instances, None),
        Err(error) => (Vec::new(), Some(Problem::from(error))),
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
    teardown::tear_down(&session, id, TEARDOWN_WAIT).await?;
    Ok(Redirect::to(&format!("/ui/instances/{id}")))
}
