//! Bar charts of the minutes' totals, for a drawing area that is 100 high and one wide per minute.

use setpiece_core::Timestamp;
use setpiece_queue::use_cases::view::Time;
use setpiece_store::queue::Totals;

use super::format;

pub struct Chart {
    pub title: &'static str,
    pub tone: &'static str,
    pub headline: String,
    pub caption: &'static str,
    pub plot: Plot,
}

pub struct Plot {
    /// The value at the top edge.
    pub ceiling: String,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub height: f64,
    pub label: String,
}

type History = [(Timestamp, Totals)];

pub fn all(history: &History) -> [Chart; 3] {
    let sum =
        |value: fn(&Totals) -> i64| history.iter().map(|(_, totals)| value(totals)).sum::<i64>();
    let ups = |totals: &Totals| totals.ups;
    let failures = |totals: &Totals| totals.failed_ups + totals.downs_with_errors;
    let timed = |totals: &Totals| totals.latencies.iter().sum::<i64>();
    let mean = |totals: &Totals| totals.latency_ms / timed(totals).max(1);
    let millis = |time: &i64| format::millis(&(*time as f64));
    let overall_mean = sum(|totals| totals.latency_ms).checked_div(sum(timed));
    [
        Chart {
            title: "Ups per minute",
            tone: "accent",
            headline: format::count(&sum(ups)),
            caption: "succeeded in all",
            plot: plot(history, ups, format::count),
        },
        Chart {
            title: "Failures per minute",
            tone: "bad",
            headline: format::count(&sum(failures)),
            caption: "ups and teardowns in all",
            plot: plot(history, failures, format::count),
        },
        Chart {
            title: "Time to credentials",
            tone: "good",
            headline: overall_mean.as_ref().map_or_else(|| "–".into(), millis),
            caption: "on average",
            plot: plot(history, mean, millis),
        },
    ]
}

fn plot(history: &History, value: impl Fn(&Totals) -> i64, shown: impl Fn(&i64) -> String) -> Plot {
    let ceiling = round_up(
        history
            .iter()
            .map(|(_, totals)| value(totals))
            .max()
            .unwrap_or_default(),
    );
    let bar = |(minute, totals): &(Timestamp, Totals)| Bar {
        // Rounded up, so that one failure among thousands still shows.
        height: (value(totals) as f64 * 100.0 / ceiling as f64).ceil(),
        label: format!(
            "{} UTC: {}",
            Time::from(*minute).0.format("%H:%M"),
            shown(&value(totals))
        ),
    };
    Plot {
        ceiling: shown(&ceiling),
        bars: history.iter().map(bar).collect(),
    }
}

/// To the next number with one significant digit.
fn round_up(peak: i64) -> i64 {
    let peak = peak.max(4);
    let step = 10_i64.pow(peak.ilog10());
    (peak + step - 1) / step * step
}
