//! Deadlines, after which any run may remove an instance whose owner has died.

use std::time::Duration;

use sea_query::{Expr, ExprTrait, Order, Query};

use super::table::{INSTANCE, State, after, entries, journal};
use crate::error::Result;
use crate::sql::{Engine, Session};

/// Sets the deadline of each of these that is live, and counts them.
pub async fn renew(
    session: &mut Session,
    engine: Engine,
    ids: &[String],
    from_now: Duration,
) -> Result<u64> {
    let mut update = Query::update();
    update
        .table(journal(engine))
        .value("deadline", after(engine, from_now))
        .and_where(Expr::col("instance").is_in(ids))
        .and_where(Expr::col("kind").eq(INSTANCE))
        .and_where(Expr::col("state").eq(State::Live.name()));
    Ok(session
        .run_one("cannot renew a deadline", engine.render(&update))
        .await?
        .affected)
}

/// The instances that are past their deadlines, and those whose teardown is unfinished.
pub async fn past_deadline(session: &mut Session, engine: Engine) -> Result<Vec<String>> {
    let is_late = Expr::col("state")
        .eq(State::Live.name())
        .and(Expr::col("deadline").lt(engine.now()));
    let mut select = entries(engine, INSTANCE, &["instance"]);
    select.and_where(is_late.or(Expr::col("state").eq(State::Going.name())));
    select.order_by("deadline", Order::Desc);
    let outcome = session
        .run_one("cannot read the journal", engine.render(&select))
        .await?;
    Ok(outcome
        .rows
        .iter()
        .map(|entry| entry[0].to_string())
        .collect())
}
