//! Prometheus metrics. They come from the lanes' tallies, so every server gives the whole cluster's.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use axum::http::header;
use axum::response::IntoResponse;
use setpiece_core::lifecycle::Line;
use setpiece_core::queue::{LATENCY_BUCKETS, Tally};

use super::operations;
use super::pools::{self, Pool};
use crate::access::Session;
use crate::extract::Query;
use crate::problem::Result;

type Metric<T> = (&'static str, &'static str, fn(&T) -> i64);

const OF_AN_APP: [Metric<Tally>; 11] = [
    (
        "live_instances",
        "Instances that were asked for and are not torn down.",
        |tally| tally.live,
    ),
    (
        "leaks",
        "Possible leaks and failed teardowns that are still open.",
        |tally| tally.leaks,
    ),
    ("queued_ups", "Ups that wait for a worker.", |tally| {
        tally.waiting_in(Line::Ups) + tally.waiting_in(Line::Refills)
    }),
    (
        "queued_downs",
        "Downs that wait for a worker or for their next try.",
        |tally| tally.waiting_in(Line::Downs),
    ),
    ("running_calls", "SDK calls in flight.", |tally| {
        tally.running
    }),
    ("ups_total", "Ups that succeeded.", |tally| tally.totals.ups),
    ("failed_ups_total", "Ups that failed.", |tally| {
        tally.totals.failed_ups
    }),
    ("downs_total", "Teardowns that succeeded.", |tally| {
        tally.totals.downs
    }),
    (
        "failed_downs_total",
        "Teardowns that were given up.",
        |tally| tally.totals.failed_downs,
    ),
    (
        "expired_total",
        "Instances that were torn down because their time was over.",
        |tally| tally.totals.expired,
    ),
    (
        "pool_hits_total",
        "Requests that a warm pool served.",
        |tally| tally.totals.pool_hits,
    ),
];

const OF_A_POOL: [Metric<Pool>; 3] = [
    ("pool_size", "Instances that a pool should hold.", |pool| {
        pool.size.into()
    }),
    ("pool_ready", "Instances that wait in a pool.", |pool| {
        pool.ready
    }),
    (
        "pool_stopped",
        "1 if a pool has stopped refilling because of its leaks.",
        |pool| (pool.state == "stopped").into(),
    ),
];

#[derive(Default)]
struct Page(String);

impl Page {
    fn family(&mut self, name: &str, help: &str) {
        let kind = match name {
            "up_duration_seconds" => "histogram",
            _ if name.ends_with("_total") => "counter",
            _ => "gauge",
        };
        _ = writeln!(
            self.0,
            "# HELP setpiece_{name} {help}\n# TYPE setpiece_{name} {kind}"
        );
    }

    fn sample(&mut self, name: &str, labels: &[(&str, &str)], value: impl Display) {
        self.0.extend(["setpiece_", name]);
        for (at, (label, text)) in labels.iter().enumerate() {
            // Names hold no line breaks.
            self.0.extend([
                if at == 0 { "{" } else { "," },
                label,
                "=\"",
                &text.replace('\\', "\\\\").replace('"', "\\\""),
                "\"",
            ]);
        }
        _ = writeln!(
            self.0,
            "{} {value}",
            if labels.is_empty() { "" } else { "}" }
        );
    }
}

/// Metrics in Prometheus's text format
#[utoipa::path(get, path = "/metrics", tag = "operations",
    responses((status = 200, description = "For a CI token, of its own app", body = String, content_type = "text/plain")))]
pub async fn metrics(session: Session) -> Result<impl IntoResponse> {
    let store = session.store();
    let names: BTreeMap<_, _> = store
        .apps()
        .await?
        .into_iter()
        .map(|app| (app.id, app.name))
        .collect();
    let mut apps = BTreeMap::<&str, Tally>::new();
    for lane in store.lanes(session.scope()).await? {
        if let Some(name) = names.get(&lane.app_id) {
            apps.entry(name).or_default().merge(&Tally::of(&lane)?);
        }
    }

    let mut page = Page::default();
    for (name, help, value) in OF_AN_APP {
        page.family(name, help);
        apps.iter()
            .for_each(|(app, tally)| page.sample(name, &[("app", app)], value(tally)));
    }
    page.family("up_duration_seconds", "From a request to its credentials.");
    let bounds: Vec<_> = LATENCY_BUCKETS
        .iter()
        .map(|bound| (*bound as f64 / 1e3).to_string())
        .chain(["+Inf".into()])
        .collect();
    for (app, tally) in &apps {
        let mut count = 0;
        for (bound, in_bucket) in bounds.iter().zip(tally.totals.latencies) {
            count += in_bucket;
            page.sample(
                "up_duration_seconds_bucket",
                &[("app", app), ("le", bound)],
                count,
            );
        }
        page.sample(
            "up_duration_seconds_sum",
            &[("app", app)],
            tally.totals.latency_ms as f64 / 1e3,
        );
        page.sample("up_duration_seconds_count", &[("app", app)], count);
    }

    let pools = pools::all_pools(&session).await?;
    for (name, help, value) in OF_A_POOL {
        page.family(name, help);
        pools.iter().for_each(|pool| {
            page.sample(
                name,
                &[
                    ("app", &pool.app),
                    ("deployment", &pool.deployment),
                    ("scenario", &pool.scenario),
                ],
                value(pool),
            )
        });
    }

    let status = operations::status(session.clone(), Query(Default::default()))
        .await?
        .0;
    page.family("workers", "Live workers, by the queue that they work.");
    page.sample("workers", &[("queue", "up")], status.up_workers);
    page.sample("workers", &[("queue", "down")], status.down_workers);
    page.family(
        "oldest_teardown_seconds",
        "How long the oldest queued teardown has waited.",
    );
    page.sample(
        "oldest_teardown_seconds",
        &[],
        status.oldest_teardown_at.map_or(0, |asked| {
            (store.now() - asked.0.timestamp_millis()) / 1_000
        }),
    );
    Ok((
        [(
            header::CONTENT_TYPE,
            "text/plain; version=0.0.4; charset=utf-8",
        )],
        page.0,
    ))
}
