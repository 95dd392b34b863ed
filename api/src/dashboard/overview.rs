//! The first page. Its figures come from the lanes' tallies, so its cost does not grow with the instances.

use askama::Template;
use axum::Extension;
use serde::Deserialize;
use setpiece_core::names;
use setpiece_core::queue::Tally;

use super::chart::{self, Chart};
use super::form::Filled;
use super::format;
use super::page::{Page, Section};
use crate::access::Session;
use crate::extract::Query;
use crate::problem::Result;
use crate::routes::instances::{self, Filter};
use crate::routes::operations::{self, OfApp, Status};
use crate::routes::pools::{self, Pool};
use crate::view::Instance;

const SPANS: [(i64, &str); 3] = [(15, "15 min"), (60, "1 hour"), (180, "3 hours")];
const LATEST: u32 = 6;
const POOLS: usize = 12;

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    status: Status,
    has_apps: bool,
    minutes: i64,
    charts: [Chart; 3],
    instances: Vec<Instance>,
    pools: Vec<Pool>,
}

#[derive(Deserialize)]
pub struct Span {
    minutes: Option<i64>,
}

pub async fn show(
    Extension(session): Extension<Session>,
    Filled(span): Filled<Span>,
) -> Result<Page> {
    let minutes = names::check_range("`minutes`", span.minutes.unwrap_or(60), 1, 180)?;
    let store = session.store();
    let lanes = store.lanes(session.scope()).await?;
    let history = store
        .history(session.scope(), &Tally::sum(&lanes)?.totals, minutes)
        .await?;
    let mut pools = pools::all_pools(&session).await?;
    // Only the first few are shown, so those in trouble lead.
    pools.sort_by_key(|pool| matches!(pool.state.as_str(), "full" | "filling"));
    let overview = Overview {
        status: operations::status(session.clone(), Query(OfApp::default()))
            .await?
            .0,
        has_apps: !lanes.is_empty() || session.scope().is_some(),
        minutes,
        charts: chart::all(&history),
        instances: instances::summaries(
            &session,
            &Filter {
                limit: Some(LATEST),
                ..Filter::default()
            },
        )
        .await?,
        pools,
    };
    Page::new(Section::Overview, "Overview", &overview)
}
