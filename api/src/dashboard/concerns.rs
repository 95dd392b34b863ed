//! What is wrong right now and what to do about it, the most pressing first.

use std::time::Duration;

use setpiece_queue::use_cases::breakers::Breaker;
use setpiece_queue::use_cases::operations::Status;
use setpiece_queue::use_cases::pools::Pool;

use super::format::counted;

/// Work that has waited for longer than this is taken to be stuck.
const LONGEST_WAIT: Duration = Duration::from_mins(1);
/// Failed ups are a concern for this many minutes.
pub const RECENT_MINUTES: i64 = 15;

pub struct Concern {
    pub tone: &'static str,
    pub what: String,
    pub advice: &'static str,
    /// The words and the address of the page to go on to.
    pub link: Option<(&'static str, String)>,
}

impl Concern {
    fn bad(what: impl Into<String>, advice: &'static str) -> Self {
        Self {
            tone: "bad",
            what: what.into(),
            advice,
            link: None,
        }
    }

    fn warning(what: impl Into<String>, advice: &'static str) -> Self {
        Self {
            tone: "warn",
            ..Self::bad(what, advice)
        }
    }

    fn with_link(self, words: &'static str, address: impl Into<String>) -> Self {
        Self {
            link: Some((words, address.into())),
            ..self
        }
    }
}

pub fn all(
    status: &Status,
    breakers: &[(String, Breaker)],
    pools: &[Pool],
    recent_failed_ups: i64,
) -> Vec<Concern> {
    let mut concerns = of_processes(status);
    concerns.extend(of_data(status));
    concerns.extend(of_recipes(breakers, pools));
    concerns.extend(of_delays(status));
    if recent_failed_ups > 0 {
        let ups = counted(recent_failed_ups, "up");
        let what = format!("{ups} failed in the last {RECENT_MINUTES} minutes.");
        let concern = Concern::warning(what, "Each one's page has the cause.");
        concerns.push(concern.with_link("See the failed ups", "/ui/instances?failed=up"));
    }
    concerns
}

/// The concerns that keep every instance from moving on.
pub fn of_processes(status: &Status) -> Vec<Concern> {
    let mut concerns = Vec::new();
    if status.cannot_write {
        let what = "This server cannot write to its database.";
        concerns.push(Concern::bad(what, "Its log has the cause."));
    }
    if status.up_workers == 0 || status.down_workers == 0 {
        let what = "A queue has no worker, so its jobs wait.";
        concerns.push(Concern::bad(what, "Start `setpiece-worker`."));
    }
    if status.lacks_scheduler {
        concerns.push(Concern::bad(
            "No scheduler is running, so nothing expires.",
            "Start `setpiece-scheduler`, or `setpiece serve` without `--no-scheduler`.",
        ));
    }
    concerns
}

fn of_data(status: &Status) -> Vec<Concern> {
    let mut concerns = Vec::new();
    if status.failing_teardowns > 0 {
        let teardowns = counted(status.failing_teardowns, "teardown");
        let concern = Concern::bad(
            format!("{teardowns} failing, with data still there."),
            "Mend the cause at the endpoint. Setpiece goes on trying.",
        );
        concerns.push(concern.with_link("See why", "/ui/instances?failed=teardown"));
    }
    if status.leaks > 0 {
        let what = format!(
            "{}: data may be left behind.",
            counted(status.leaks, "open leak")
        );
        let concern = Concern::bad(what, "Retry the teardown, or remove the rows by hand.");
        concerns.push(concern.with_link("Settle the leaks", "/ui/leaks"));
    }
    concerns
}

fn of_recipes(breakers: &[(String, Breaker)], pools: &[Pool]) -> Vec<Concern> {
    let mut concerns = Vec::new();
    if let Some((app, first)) = breakers.first() {
        let tripped = counted(breakers.len() as i64, "tripped breaker");
        let concern = Concern::bad(
            format!("{tripped}: ups of {} at {app} fail unsent.", first.scenario),
            "Correct the recipe or the factory, then reset the breaker.",
        );
        concerns.push(concern.with_link("See the breaker", format!("/ui/apps/{app}")));
    }
    for (state, noun, advice) in [
        (
            "stopped",
            "stopped pool",
            "It fills again once its leaks are settled.",
        ),
        (
            "backing-off",
            "failing pool",
            "Its last ups failed, and it goes on trying.",
        ),
    ] {
        let in_state: Vec<_> = pools.iter().filter(|pool| pool.state == state).collect();
        if let Some(Pool { app, scenario, .. }) = in_state.first() {
            let number = counted(in_state.len() as i64, noun);
            let concern = Concern::warning(format!("{number}: {scenario} at {app}."), advice);
            let address = format!("/ui/instances?app={app}&failed=up");
            concerns.push(concern.with_link("See its failed ups", address));
        }
    }
    concerns
}

fn of_delays(status: &Status) -> Vec<Concern> {
    let is_late = |time| status.age(time) > LONGEST_WAIT;
    let advice = "The endpoint is slow or away, or the deployment's limit on calls is too low.";
    let mut concerns = Vec::new();
    if is_late(status.oldest_up_at) {
        let concern = Concern::warning("An up has waited for over a minute.", advice);
        concerns.push(concern.with_link("See the waiting ups", "/ui/instances?status=REQUESTED"));
    }
    if is_late(status.oldest_teardown_at) && status.failing_teardowns == 0 {
        concerns.push(Concern::warning(
            "A teardown has waited for over a minute.",
            advice,
        ));
    }
    if is_late(status.oldest_overdue_at) && !status.lacks_scheduler {
        concerns.push(Concern::warning(
            "An instance has outlived its time by over a minute.",
            "Run the scheduler more often, or run `setpiece sweep` now.",
        ));
    }
    concerns
}
