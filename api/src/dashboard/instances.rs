//! The list of instances, and tearing one down.

use std::time::Duration;

use askama::Template;
use axum::Extension;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Redirect;
use setpiece_core::{InstanceId, json};
use setpiece_queue::use_cases::Session;
use setpiece_queue::use_cases::apps::{self, App};
use setpiece_queue::use_cases::instances::{self, Filter, Step};
use setpiece_queue::use_cases::teardown;
use setpiece_queue::use_cases::view::Instance;
use setpiece_queue::{Goal, Wait};

use super::form::{Filled, back};
use super::page::{Page, Section};
use super::paging::Paging;
use super::{advice, format};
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
    apps: Vec<App>,
    filter: Filter,
    chosen_status: String,
    instances: Vec<Instance>,
    paging: Paging,
    refusal: Option<String>,
}

pub async fn list(
    Extension(session): Extension<Session>,
    Filled(filter): Filled<Filter>,
) -> Result<(StatusCode, Page)> {
    let mut list = List {
        apps: apps::list(&session).await?,
        chosen_status: json::text(&filter.status).replace('"', ""),
        filter,
        instances: Vec::new(),
        paging: Paging::default(),
        refusal: None,
    };
    let mut status = StatusCode::OK;
    match instances::list(&session, &list.filter).await {
        Ok(found) => {
            list.paging = instances::neighbours(&session, &list.filter, &found)
                .await?
                .into();
            list.instances = found;
        }
        // A mistyped filter is answered beside the form, where it can be corrected.
        Err(error) => {
            let problem = Problem::from(error);
            status = problem.status();
            list.refusal = Some(advice::about(&problem).text);
        }
    }
    Ok((status, Page::new(Section::Instances, "Instances", &list)?))
}

pub async fn tear_down(
    Extension(session): Extension<Session>,
    Path(id): Path<InstanceId>,
    headers: HeaderMap,
) -> Result<Redirect> {
    teardown::tear_down(&session, id, TEARDOWN_WAIT).await?;
    Ok(back(&headers, &format!("/ui/instances/{id}")))
}
