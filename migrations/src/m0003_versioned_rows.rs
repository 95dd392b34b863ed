//! Gives each instance a version, and each of a lane's counters a column.
//!
//! A write can then check only the rows that it changes and add to the counters, so writes to one
//! deployment no longer have to take turns. It also adds why an `up` failed, and when the next sweep
//! is due.

use sea_orm::prelude::Uuid;
use sea_orm::{DbBackend, Value as SqlValue};
use sea_orm_migration::{prelude::*, schema::*};
use serde_json::Value;

use crate::builders::{add_column, key, table};

#[derive(DeriveMigrationName)]
pub struct Migration;

/// Each new column that is never null, and where the lane's JSON tally had its value.
const COUNTERS: [(&str, &str); 19] = [
    ("open", "/open"),
    ("live", "/live"),
    ("leaks", "/leaks"),
    ("tearing_down", "/tearing_down"),
    ("queued_downs", "/waiting/0"),
    ("queued_ups", "/waiting/1"),
    ("queued_refills", "/waiting/2"),
    ("running", "/running"),
    ("waking", "/waking"),
    ("ups", "/totals/ups"),
    ("failed_ups", "/totals/failed_ups"),
    ("downs", "/totals/downs"),
    ("failed_downs", "/totals/failed_downs"),
    ("expired", "/totals/expired"),
    ("pool_hits", "/totals/pool_hits"),
    ("latency_ms", "/totals/latency_ms"),
    ("used_at", "/used_at"),
    ("answered_at", "/answered_at"),
    ("wake_after", "/wake_after"),
];
const LATENCY_BUCKETS: usize = 13;
const DUE_TIMES: [&str; 3] = ["downs_due_at", "ups_due_at", "refills_due_at"];

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let db = manager.get_connection();
        if manager.get_database_backend() == DbBackend::Postgres {
            db.execute_unprepared("DROP FUNCTION setpiece_write")
                .await?;
        }
        let tallies = Query::select().columns(["id", "tally"]).from("lane").take();
        let tallies = db.query_all(&tallies).await?;

        for column in ["queued", "running", "pooled", "tally"] {
            let change = Table::alter().table("lane").drop_column(column).take();
            manager.alter_table(change).await?;
        }
        add_column(manager, "instance", counter("version")).await?;
        add_column(manager, "lane", counter("sequence")).await?;
        for (column, _) in counters() {
            add_column(manager, "lane", counter(column)).await?;
        }
        for column in DUE_TIMES.into_iter().chain(["unanswered_since"]) {
            add_column(manager, "lane", big_integer_null(column)).await?;
        }
        manager.create_table(pool_counters()).await?;
        manager.create_table(next_sweep()).await?;
        add_column(manager, "instance", text_null("up_error_code")).await?;
        add_column(manager, "instance", blob_null("up_error_message")).await?;
        db.execute(&copy_errors_of_up()).await?;

        for row in tallies {
            let id: Uuid = row.try_get("", "id")?;
            let tally: Value = serde_json::from_str(&row.try_get::<String>("", "tally")?)
                .map_err(|error| DbErr::Migration(format!("the tally of lane {id}: {error}")))?;
            db.execute(&lane_from(id, &tally)).await?;
            for (scenario, pool) in tally["pools"].as_object().into_iter().flatten() {
                db.execute(&pool_from(id, scenario, pool)).await?;
            }
        }
        Ok(())
    }
}

fn counters() -> Vec<(String, String)> {
    let mut counters = Vec::new();
    for (column, place) in COUNTERS {
        counters.push((column.to_owned(), place.to_owned()));
    }
    for bucket in 0..LATENCY_BUCKETS {
        counters.push((
            format!("latency_{bucket}"),
            format!("/totals/latencies/{bucket}"),
        ));
    }
    counters
}

fn counter(name: impl IntoIden) -> ColumnDef {
    big_integer(name).default(0).take()
}

fn pool_counters() -> TableCreateStatement {
    let mut table = table(
        "pool_counters",
        [
            uuid("lane_id"),
            text("scenario"),
            big_integer("ready"),
            big_integer("filling"),
            big_integer("leaks"),
            big_integer("refills"),
            big_integer("streak"),
            big_integer_null("failed_at"),
        ],
    );
    table.primary_key(Index::create().col("lane_id").col("scenario"));
    table
}

fn next_sweep() -> TableCreateStatement {
    table("next_sweep", [key(integer("id")), big_integer("due_at")])
}

/// An error is that of `up` if `up` has ended and no `down` has failed since.
fn copy_errors_of_up() -> UpdateStatement {
    let no_down_failed = Expr::col("failures").eq(0).or(Expr::col("reply").is_null());
    Query::update()
        .table("instance")
        .value("up_error_code", Expr::col("error_code"))
        .value("up_error_message", Expr::col("error_message"))
        .and_where(Expr::col("error_code").is_not_null())
        .and_where(Expr::col("up_at").is_not_null())
        .and_where(no_down_failed)
        .take()
}

fn number(document: &Value, place: &str) -> i64 {
    document.pointer(place).and_then(Value::as_i64).unwrap_or(0)
}

fn lane_from(id: Uuid, tally: &Value) -> UpdateStatement {
    let mut update = Query::update();
    update.table("lane").and_where(Expr::col("id").eq(id));
    for (column, place) in counters() {
        update.value(column, number(tally, &place));
    }
    update.value("unanswered_since", tally["unanswered_since"].as_i64());
    for (queue, column) in DUE_TIMES.into_iter().enumerate() {
        // Any time that is early enough will do. The first claim corrects it.
        if number(tally, &format!("/waiting/{queue}")) > 0 {
            update.value(column, 0_i64);
        }
    }
    update
}

fn pool_from(lane_id: Uuid, scenario: &str, pool: &Value) -> InsertStatement {
    let failures = number(pool, "/failures");
    let mut streak = std::cmp::max(number(pool, "/window") - 1, 0);
    let mut failed_at = None;
    if failures > 0 {
        let pause = 1_000 << std::cmp::min(failures - 1, 9);
        streak = -failures;
        failed_at = Some(number(pool, "/retry_at") - pause);
    }
    let row: [(&str, SqlValue); 8] = [
        ("lane_id", lane_id.into()),
        ("scenario", scenario.into()),
        ("ready", number(pool, "/ready").into()),
        ("filling", number(pool, "/filling").into()),
        ("leaks", number(pool, "/leaks").into()),
        ("refills", 0_i64.into()),
        ("streak", streak.into()),
        ("failed_at", failed_at.into()),
    ];
    let (columns, values): (Vec<_>, Vec<_>) = row.into_iter().unzip();
    let mut insert = Query::insert();
    insert
        .into_table("pool_counters")
        .columns(columns)
        .values_panic(values.into_iter().map(Expr::value));
    insert
}
