//! One scenario: what it holds, what uploads did to it, and how its last ups went.

use askama::Template;
use axum::Extension;
use serde::Deserialize;
use setpiece_core::recipe::Outline;
use setpiece_queue::use_cases::instances::{self, Filter};
use setpiece_queue::use_cases::scenarios::{self, Details};
use setpiece_queue::use_cases::view::Instance;
use setpiece_queue::use_cases::{Session, dry_runs};

use super::form::Filled;
use super::format;
use super::page::{Page, Section};
use crate::extract::Path;
use crate::problem::Result;

const LAST_UPS: u32 = 10;
/// A recipe may have 50,000, which no one reads on a page.
const RECORDS: usize = 200;

/// The name is in the query, since a browser would change a path that ends in `..`.
#[derive(Deserialize)]
pub struct Wanted {
    name: String,
    snapshot: Option<String>,
}

#[derive(Template)]
#[template(path = "scenario.html")]
struct Scenario {
    app: String,
    name: String,
    details: Details,
    dry_run: Option<Instance>,
    instances: Vec<Instance>,
}

pub async fn show(
    Extension(session): Extension<Session>,
    Path(app): Path<String>,
    Filled(Wanted { name, snapshot }): Filled<Wanted>,
) -> Result<Page> {
    let last_ups = Filter {
        app: Some(app.clone()),
        scenario: Some(name.clone()),
        limit: Some(LAST_UPS),
        ..Filter::default()
    };
    let scenario = Scenario {
        details: scenarios::details(&session, &app, snapshot.as_deref(), &name).await?,
        dry_run: dry_runs::last(&session, &app, &name).await?,
        instances: instances::list(&session, &last_ups).await?,
        app,
        name,
    };
    Page::new(Section::Apps, &scenario.name, &scenario)
}

/// `orders[2]` is one of the copies of the record `orders`.
fn record_of(reference: &str) -> &str {
    reference.split('[').next().unwrap_or_default()
}
