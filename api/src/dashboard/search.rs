//! What the search box finds.

use askama::Template;
use axum::Extension;
use serde::Deserialize;
use setpiece_core::limits;
use setpiece_queue::use_cases::Session;
use setpiece_queue::use_cases::search::{self, Depth, IDS_AT_ONCE, MOST_FOUND};
use setpiece_queue::use_cases::view::Instance;

use super::form::Filled;
use super::format;
use super::page::{Page, Section};
use crate::problem::Result;

#[derive(Deserialize)]
pub struct Wanted {
    #[serde(default)]
    q: String,
    #[serde(default)]
    all: bool,
}

#[derive(Template)]
#[template(path = "search.html")]
struct Results {
    text: String,
    instances: Vec<Instance>,
    may_go_deeper: bool,
}

pub async fn show(
    Extension(session): Extension<Session>,
    Filled(wanted): Filled<Wanted>,
) -> Result<Page> {
    let text: String = wanted
        .q
        .trim()
        .chars()
        .take(2 * limits::NAME_BYTES)
        .collect();
    let depth = if wanted.all {
        Depth::All
    } else {
        Depth::Recent
    };
    let found = search::search(&session, &text, depth).await?;
    let results = Results {
        text,
        instances: found.instances,
        may_go_deeper: found.may_go_deeper,
    };
    Page::new(Section::Instances, "Search", &results)
}
