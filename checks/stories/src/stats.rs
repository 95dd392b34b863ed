//! How sure a score is, and whether a drop is more than chance.

use serde::{Deserialize, Serialize};
use statrs::stats_tests::{Alternative, fishers_exact};

/// The most that a run of unchanged stories, however many, is allowed to raise a false alarm. It is half of
/// the 5% that is promised, since real trajectories are not quite independent.
const FALSE_ALARMS: f64 = 0.025;
/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959_964;

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub satisfactory: u64,
    pub judged: u64,
}

/// A share, with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub baseline: Tally,
    /// The chance of a drop as large as this one if nothing has changed.
    pub p: f64,
    pub is_regression: bool,
}

impl FromIterator<bool> for Tally {
    fn from_iter<I: IntoIterator<Item = bool>>(verdicts: I) -> Self {
        verdicts
            .into_iter()
            .map(|is_satisfactory| Self {
                satisfactory: is_satisfactory.into(),
                judged: 1,
            })
            .sum()
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |a, b| Self {
            satisfactory: a.satisfactory + b.satisfactory,
            judged: a.judged + b.judged,
        })
    }
}

impl Tally {
    /// Wilson's interval, which holds up for few trajectories and near 0 and 1.
    pub fn estimate(self) -> Option<Estimate> {
        if self.judged == 0 {
            return None;
        }
        let hits = self.satisfactory as f64;
        let all = self.judged as f64;
        let centre = (hits + Z * Z / 2.0) / (all + Z * Z);
        let reach = Z / (all + Z * Z) * (hits * (all - hits) / all + Z * Z / 4.0).sqrt();
        let value = hits / all;
        Some(Estimate {
            value,
            low: (centre - reach).max(0.0).min(value),
            high: (centre + reach).min(1.0).max(value),
        })
    }

    /// Fisher's exact test, one-sided. The stories that one run compares share its allowance of false alarms.
    pub fn compare(self, baseline: Self, stories_compared: usize) -> Comparison {
        let unsatisfactory = |it: Self| it.judged.saturating_sub(it.satisfactory);
        let table = [
            self.satisfactory,
            unsatisfactory(self),
            baseline.satisfactory,
            unsatisfactory(baseline),
        ];
        let p = fishers_exact(&table, Alternative::Less).expect("any four counts make a table");
        Comparison {
            baseline,
            p,
            is_regression: p <= FALSE_ALARMS / stories_compared as f64,
        }
    }
}

impl Estimate {
    /// Its interval is the mean of theirs, which errs on the wide side.
    pub fn mean(estimates: impl IntoIterator<Item = Self>) -> Option<Self> {
        let all: Vec<_> = estimates.into_iter().collect();
        if all.is_empty() {
            return None;
        }
        let mean = |part: fn(&Self) -> f64| all.iter().map(part).sum::<f64>() / all.len() as f64;
        Some(Self {
            value: mean(|it| it.value),
            low: mean(|it| it.low),
            high: mean(|it| it.high),
        })
    }
}

/// With one decimal where it needs one, so that 79.6% is not shown as a threshold of 80%.
pub fn percent(share: f64) -> String {
    format!("{}%", (share * 1e3).round() / 10.0)
}

impl std::fmt::Display for Estimate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} (likely {:.0} to {:.0})",
            percent(self.value),
            self.low * 100.0,
            self.high * 100.0
        )
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {}", self.satisfactory, self.judged)
    }
}
