//! How large a run of the fault suite is, and how far it has come.

use std::cell::Cell;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

/// Each deployment's name and limit.
pub const DEPLOYMENTS: [(&str, i32); 4] = [
    ("narrow", 6),
    ("middle", 24),
    ("wide", 64),
    (BEHIND_NGINX, 16),
];
pub const BEHIND_NGINX: &str = "proxied";
pub const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Plan {
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    #[arg(long, default_value_t = 100_000)]
    pub lifecycles: usize,
    #[arg(long, default_value_t = 200)]
    pub faults: usize,
}

/// Load and faults keep step with each other, so that both last for the whole run.
#[derive(Default)]
pub struct Progress {
    pub lifecycles: Cell<usize>,
    pub faults: Cell<usize>,
    pub live_runs_end: CancellationToken,
}

impl Progress {
    /// Whether the load has had its share of lifecycles until the next fault.
    pub fn is_load_ahead(&self, plan: Plan) -> bool {
        self.lifecycles.get() * (plan.faults + 1) > (self.faults.get() + 1) * plan.lifecycles
    }

    /// Whether the load has come far enough for the fault with this number.
    pub fn is_fault_due(&self, plan: Plan, number: usize) -> bool {
        self.lifecycles.get() * plan.faults >= number * plan.lifecycles
    }
}
