//! The first page. Its figures come from the lanes' counters, so its cost does not grow with the instances.

use askama::Template;
use axum::Extension;
use serde::Deserialize;
use setpiece_core::names;
use setpiece_queue::use_cases::Session;
use setpiece_queue::use_cases::instances::{self, Filter};
use setpiece_queue::use_cases::operations::{self, Status};
use setpiece_queue::use_cases::pools::{self, Pool};
use setpiece_queue::use_cases::view::Instance;
use setpiece_queue::use_cases::{apps, breakers};

use super::chart::{self, Chart};
use super::concerns::{self, Concern, RECENT_MINUTES};
use super::form::Filled;
use super::format;
use super::page::{Page, Section};
use crate::problem::Result;

const SPANS: [(i64, &str); 3] = [(15, "15 min"), (60, "1 hour"), (180, "3 hours")];
const LATEST: u32 = 6;
const POOLS: usize = 12;

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    status: Status,
    concerns: Vec<Concern>,
    has_apps: bool,
    is_admin: bool,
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
    let history = operations::history(&session, minutes.max(RECENT_MINUTES)).await?;
    let last = |minutes: i64| &history[history.len() - minutes as usize..];
    let recent_failed_ups = last(RECENT_MINUTES)
        .iter()
        .map(|(_, totals)| totals.failed_ups)
        .sum();
    let status = operations::status(&session, None).await?;
    let breakers = breakers::list_all(&session).await?;
    let mut pools = pools::list_all(&session).await?;
    // Only the first few are shown, so those in trouble lead.
    pools.sort_by_key(|pool| matches!(pool.state.as_str(), "full" | "filling"));
    let overview = Overview {
        concerns: concerns::all(&status, &breakers, &pools, recent_failed_ups),
        status,
        is_admin: session.is_admin(),
        has_apps: !apps::list(&session).await?.is_empty(),
        minutes,
        charts: chart::all(last(minutes)),
        instances: instances::list(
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
