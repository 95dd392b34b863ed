//! Prometheus metrics. They come from the lanes' counters, so every server gives the whole cluster's.

use axum::http::header;
use axum::response::IntoResponse;
use prometheus::TextEncoder;
use prometheus::proto::{
    Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType,
};
use setpiece_core::Error;
use setpiece_queue::use_cases::apps::{self, App};
use setpiece_queue::use_cases::operations::{self, Status};
use setpiece_queue::use_cases::pools::{self, Pool};
use setpiece_store::queue::{LATENCY_BUCKETS, LaneCounters, Totals};

use crate::access::AnyToken;
use crate::problem::Result;

/// A metric's name, its help text, and how to get its value. A name that ends in `_total` is a counter.
type Definition<T> = (&'static str, &'static str, fn(&T) -> i64);

const OF_AN_APP: &[Definition<LaneCounters>] = &[
    (
        "live_instances",
        "Instances that were asked for and are not torn down.",
        |app| app.gauges.live,
    ),
    (
        "leaks",
        "Possible leaks and failed teardowns that are still open.",
        |app| app.gauges.leaks,
    ),
    ("queued_ups", "Ups that wait for a worker.", |app| {
        app.gauges.queued_ups + app.gauges.queued_refills
    }),
    (
        "queued_downs",
        "Downs that wait for a worker or for their next try.",
        |app| app.gauges.queued_downs,
    ),
    ("running_calls", "SDK calls in flight.", |app| {
        app.gauges.running
    }),
    ("ups_total", "Ups that succeeded.", |app| app.totals.ups),
    ("failed_ups_total", "Ups that failed.", |app| {
        app.totals.failed_ups
    }),
    ("downs_total", "Teardowns that succeeded.", |app| {
        app.totals.downs
    }),
    (
        "failed_downs_total",
        "Teardowns that were given up.",
        |app| app.totals.failed_downs,
    ),
    (
        "expired_total",
        "Instances that were torn down because their time was over.",
        |app| app.totals.expired,
    ),
    (
        "pool_hits_total",
        "Requests that a warm pool served.",
        |app| app.totals.pool_hits,
    ),
];

const OF_A_POOL: &[Definition<Pool>] = &[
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

const OF_THE_QUEUE: &[Definition<Status>] = &[
    (
        "oldest_teardown_seconds",
        "The age of the oldest teardown that has not ended.",
        |status| status.age(status.oldest_teardown_at).as_secs() as i64,
    ),
    (
        "oldest_up_seconds",
        "How long the oldest waiting up has waited for a worker.",
        |status| status.age(status.oldest_up_at).as_secs() as i64,
    ),
    (
        "oldest_overdue_seconds",
        "How long an instance's time has been over, with no teardown asked for.",
        |status| status.age(status.oldest_overdue_at).as_secs() as i64,
    ),
    (
        "failing_teardowns",
        "Teardowns that have failed and are still being tried.",
        |status| status.failing_teardowns,
    ),
    (
        "open_breakers",
        "Recipes whose ups fail unsent, because the last ones failed alike.",
        |status| status.open_breakers as i64,
    ),
    (
        "scheduler_missing",
        "1 if no scheduler has swept when one should have.",
        |status| status.lacks_scheduler.into(),
    ),
    (
        "cannot_write",
        "1 if this server's last write to the database did not go through.",
        |status| status.cannot_write.into(),
    ),
];

/// Metrics in Prometheus's text format
#[utoipa::path(get, path = "/metrics", tag = "operations",
    responses((status = 200, description = "For a CI token, of its own app", body = String, content_type = "text/plain")))]
pub async fn metrics(AnyToken(session): AnyToken) -> Result<impl IntoResponse> {
    let mut families = of_apps(&apps::list_with_counters(&session).await?);
    families.extend(of_pools(&pools::list_all(&session).await?));
    families.extend(of_queue(&operations::status(&session, None).await?));
    families.retain(|family| !family.get_metric().is_empty());
    let page = TextEncoder::new().encode_to_string(&families);
    let page = page.map_err(|error| Error::Corrupt(error.to_string()))?;
    Ok((
        [(
            header::CONTENT_TYPE,
            "text/plain; version=0.0.4; charset=utf-8",
        )],
        page,
    ))
}

fn of_apps(apps: &[(App, LaneCounters)]) -> Vec<MetricFamily> {
    let mut families = Vec::new();
    for (name, help, value) in OF_AN_APP {
        let samples = apps
            .iter()
            .map(|(app, counters)| (labelled(&[("app", &app.name)]), value(counters)));
        families.push(numbers(name, help, samples));
    }
    let mut latencies = Vec::new();
    for (app, counters) in apps {
        let mut metric = labelled(&[("app", &app.name)]);
        metric.set_histogram(latency_histogram(&counters.totals));
        latencies.push(metric);
    }
    let help = "From a request to its credentials.";
    families.push(family(
        "up_duration_seconds",
        help,
        MetricType::HISTOGRAM,
        latencies,
    ));
    families
}

fn of_pools(pools: &[Pool]) -> Vec<MetricFamily> {
    let labels = |pool: &Pool| {
        labelled(&[
            ("app", &pool.app),
            ("deployment", &pool.deployment),
            ("scenario", &pool.scenario),
        ])
    };
    let mut families = Vec::new();
    for (name, help, value) in OF_A_POOL {
        families.push(numbers(
            name,
            help,
            pools.iter().map(|pool| (labels(pool), value(pool))),
        ));
    }
    families
}

fn of_queue(status: &Status) -> Vec<MetricFamily> {
    let workers = [
        (labelled(&[("queue", "up")]), status.up_workers as i64),
        (labelled(&[("queue", "down")]), status.down_workers as i64),
    ];
    let mut families = vec![numbers(
        "workers",
        "Live workers, by the queue that they work.",
        workers,
    )];
    for (name, help, value) in OF_THE_QUEUE {
        families.push(numbers(name, help, [(Metric::default(), value(status))]));
    }
    families
}

fn latency_histogram(totals: &Totals) -> Histogram {
    let mut buckets = Vec::new();
    let mut count = 0;
    for (bound_ms, in_bucket) in LATENCY_BUCKETS.into_iter().zip(totals.latencies) {
        count += in_bucket as u64;
        let mut bucket = Bucket::default();
        bucket.set_upper_bound(bound_ms as f64 / 1_000.0);
        bucket.set_cumulative_count(count);
        buckets.push(bucket);
    }
    let mut histogram = Histogram::default();
    histogram.set_bucket(buckets);
    histogram.set_sample_count(totals.latencies.iter().sum::<i64>() as u64);
    histogram.set_sample_sum(totals.latency_ms as f64 / 1_000.0);
    histogram
}

fn labelled(labels: &[(&str, &str)]) -> Metric {
    let mut pairs = Vec::new();
    for (name, value) in labels {
        let mut pair = LabelPair::default();
        pair.set_name((*name).into());
        pair.set_value((*value).into());
        pairs.push(pair);
    }
    Metric::from_label(pairs)
}

fn numbers(
    name: &str,
    help: &str,
    samples: impl IntoIterator<Item = (Metric, i64)>,
) -> MetricFamily {
    let kind = if name.ends_with("_total") {
        MetricType::COUNTER
    } else {
        MetricType::GAUGE
    };
    let mut metrics = Vec::new();
    for (mut metric, value) in samples {
        if kind == MetricType::COUNTER {
            let mut counter = Counter::default();
            counter.set_value(value as f64);
            metric.set_counter(counter);
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(value as f64);
            metric.set_gauge(gauge);
        }
        metrics.push(metric);
    }
    family(name, help, kind, metrics)
}

fn family(name: &str, help: &str, kind: MetricType, metrics: Vec<Metric>) -> MetricFamily {
    let mut family = MetricFamily::default();
    family.set_name(format!("setpiece_{name}"));
    family.set_help(help.into());
    family.set_field_type(kind);
    family.set_metric(metrics);
    family
}
